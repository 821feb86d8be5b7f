"""The user's files, as one build sees them. Only digests are held, so memory does not grow with the project."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from rocdl_build import limits
from rocdl_build.cache.identity import content_digest
from rocdl_build.cache.store import default_folder
from rocdl_build.digests import Digest, digest, file_digest
from rocdl_build.errors import BuildError, ConfigError, Diagnostic
from rocdl_build.files import read_limited, shown
from rocdl_build.stamps import stamp_of


class Inputs:
    """A file is first read when a rule needs it, which is after any doit task that writes it."""

    def __init__(self) -> None:
        self._digests: dict[Path, Digest] = {}
        self._outside: dict[Path, Digest] = {}

    def digest(self, path: Path) -> Digest:
        """Raises ConfigError."""
        if path not in self._digests:
            self._digests.setdefault(path, digest(read_limited(path, limits.SOURCE_BYTES)))
        return self._digests[path]

    def outside_digest(self, path: Path) -> Digest:
        """For Rule.outside_inputs. Empty if the file cannot be read, so that only running the rule fails."""
        if path not in self._outside and (content := _outside_digest(path)):
            self._outside.setdefault(path, content)
        return self._outside.get(path, "")

    @contextlib.contextmanager
    def held_still(self, paths: Iterable[Path]) -> Iterator[None]:
        """For while a program reads these. Raises ConfigError if one cannot be read, and BuildError if one changes."""
        stamps = {path: stamp_of(str(path)) for path in paths}
        for path in stamps:
            self._check_outside(path)
        yield
        for path, stamp in stamps.items():
            self._check_outside(path)
            # The program may have seen an edit that has been undone since.
            if stamp_of(str(path)) != stamp:
                raise _changed(path)

    def _check_outside(self, path: Path) -> None:
        if not (content := _outside_digest(path)):
            raise ConfigError("cannot read the file" if path.exists() else "there is no such file", shown(path))
        if content != self.outside_digest(path):
            raise _changed(path)

    def can_read(self, path: Path) -> bool:
        with contextlib.suppress(ConfigError):
            self.digest(path)
        return path in self._digests

    def changed(self) -> list[Path]:
        """The files that are no longer as they were first seen."""
        outside = [path for path, seen in self._outside.items() if _outside_digest(path) != seen]
        return [path for path, seen in self._digests.items() if file_digest(str(path)) != seen] + outside

    def read(self, path: Path) -> bytes:
        data = read_limited(path, limits.SOURCE_BYTES)
        if digest(data) != self.digest(path):
            raise _changed(path)
        return data


def _outside_digest(path: Path) -> Digest:
    try:
        return content_digest(path, default_folder()) if path.is_file() else ""
    except OSError:
        return ""


def _changed(path: Path) -> BuildError:
    return BuildError([Diagnostic("error", "the file changed during the build; build again", shown(path))])
