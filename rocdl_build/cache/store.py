"""The local cache: one file for each key, checked whenever it is read."""

import contextlib
import hashlib
import os
import re
import time
from pathlib import Path

import msgspec

from rocdl_build.files import PARTIAL_SUFFIX, located, write_atomically
from rocdl_build.protocol import AnyResult, Reply, Result

# Entries of another layout live in another folder.
LAYOUT = "v1"
KEY = "[0-9a-f]{64}"
_CHECK_BYTES = 32
_REPLIES = msgspec.msgpack.Decoder(Reply[AnyResult])
_ABANDONED_AFTER_SECONDS = 3600


def default_folder() -> Path:
    if chosen := os.environ.get("ROCDL_BUILD_CACHE"):
        return located(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "rocdl-build").absolute()


def entry_name(key: str) -> str:
    return f"{LAYOUT}/{key[:2]}/{key}"


def _check(key: str, payload: bytes) -> bytes:
    """Covers the key too, so that an entry is no good under another name."""
    return hashlib.sha256(key.encode() + payload).digest()


def seal(key: str, reply: Reply[Result]) -> bytes:
    payload = msgspec.msgpack.encode(reply)
    return _check(key, payload) + payload


def unseal(key: str, data: bytes) -> Reply[AnyResult] | None:
    payload = data[_CHECK_BYTES:]
    if _check(key, payload) != data[:_CHECK_BYTES]:
        return None
    try:
        return _REPLIES.decode(payload)
    except msgspec.DecodeError:
        return None


class LocalStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> Reply[AnyResult] | None:
        path = f"{self.folder}/{entry_name(key)}"
        try:
            with open(path, "rb", buffering=0) as file:
                data = file.readall()
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # pruning goes by last use
        return unseal(key, data)

    def has(self, key: str) -> bool:
        return os.path.exists(f"{self.folder}/{entry_name(key)}")

    def put(self, key: str, sealed: bytes) -> None:
        write_atomically(self.folder / entry_name(key), sealed)

    def _files(self, pattern: str) -> list[tuple[float, int, Path]]:
        """(last use, size, path), oldest first. Only names that we write, whatever else is in the folder."""
        found = []
        for path in self.folder.glob(f"{LAYOUT}/??/*"):
            with contextlib.suppress(FileNotFoundError):
                if re.fullmatch(pattern, path.name):
                    status = path.stat()
                    found.append((status.st_mtime, status.st_size, path))
        return sorted(found)

    def usage(self) -> tuple[int, int]:
        """Entries and bytes."""
        entries = self._files(KEY)
        return len(entries), sum(size for _, size, _ in entries)

    def prune(self, limit: int) -> int:
        """Removes the entries that were used longest ago, and returns how many."""
        for written, _, path in self._files(rf"\.[0-9a-f]{{16}}{PARTIAL_SUFFIX}"):
            if written < time.time() - _ABANDONED_AFTER_SECONDS:
                path.unlink(missing_ok=True)
        entries = self._files(KEY)
        total, removed = sum(size for _, size, _ in entries), 0
        for _, size, path in entries:
            if total <= limit:
                break
            path.unlink(missing_ok=True)
            total, removed = total - size, removed + 1
        return removed
