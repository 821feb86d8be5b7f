"""Spares a long-lived process reading a file again that cannot have changed."""

import os
import time

from rocdl_build.digests import Digest, file_digest

_SECOND = 10**9
Stamp = tuple[int, int, int, int]


def stamp_of(path: str) -> Stamp | None:
    """Unlike mtime, ctime cannot be set back."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class StampedDigests:
    def __init__(self) -> None:
        self._seen: dict[str, tuple[Stamp, Digest]] = {}

    def clear(self) -> None:
        self._seen.clear()

    def of(self, path: str) -> Digest | None:
        """As `file_digest`."""
        stamp, seen = stamp_of(path), self._seen.get(path)
        if seen and seen[0] == stamp:
            return seen[1]
        now, content = time.time_ns(), file_digest(path)
        if stamp and content and _is_past(stamp[-1], now):
            self._seen[path] = stamp, content
        else:
            self._seen.pop(path, None)
        return content


def _is_past(changed: int, now: int) -> bool:
    """A second write within one tick of the file system's clock leaves the stamp as it is."""
    tick = 2 * _SECOND if changed % _SECOND == 0 else _SECOND // 50
    return changed + tick < now
