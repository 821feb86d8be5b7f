"""Where a glob looks, and what a wide one must leave alone."""

import glob
import itertools
import os
from pathlib import Path
from typing import NamedTuple

from rocdl_build.files import located

# Marks a build folder of ours, whichever `-o` named it.
_STATE_FOLDER = ".rocdl-build"
# Their content changes with every build: ours, CMake's and Ninja's folders, and Python's by-products.
_BUSY_MARKS = (_STATE_FOLDER, "CMakeCache.txt", "build.ninja")
_BYTECODE_FOLDER = "__pycache__"


class Glob(NamedTuple):
    pattern: str
    root: Path

    @property
    def _parts(self) -> tuple[str, ...]:
        return Path(os.path.expanduser(self.pattern)).parts

    @property
    def _fixed(self) -> tuple[str, ...]:
        return tuple(itertools.takewhile(lambda part: not glob.has_magic(part), self._parts))

    def _reached(self, match: str) -> list[Path]:
        """A match and the folders above it, as far as wildcards chose them."""
        parts = Path(match).parts
        return [Path(self.root, *parts[:end]) for end in range(len(self._fixed) + 1, len(parts) + 1)]

    def strays_into_build(self, match: str) -> bool:
        return any((folder / _STATE_FOLDER).is_dir() for folder in self._reached(match)[:-1])

    def folders(self) -> set[Path]:
        """Those in which a new or a deleted entry can change what it matches."""
        parts, found = self._parts, set()
        for end in range(len(self._fixed), len(parts) + (parts[-1:] == ("**",))):
            names = glob.glob(os.path.join(".", *parts[:end], ""), root_dir=self.root, recursive=True)
            found |= {located(self.root / name) for name in names if not any(map(_is_busy, self._reached(name)))}
        return found


def _is_busy(folder: Path) -> bool:
    return folder.name == _BYTECODE_FOLDER or any((folder / mark).exists() for mark in _BUSY_MARKS)
