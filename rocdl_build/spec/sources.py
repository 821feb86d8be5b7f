"""Finds a project's sources and linked files."""

import fnmatch
import glob
import itertools
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from rocdl_build.errors import ConfigError, unknown
from rocdl_build.files import located, shown
from rocdl_build.spec.formats import ProjectFile, listed
from rocdl_build.spec.origin import Origin


class SourceFinder:
    """What is not there goes to `missing` instead of being raised, since a doit task may be about to write it."""

    def __init__(self, root: Path, build_folder: Path, promised: Collection[Path]) -> None:
        self._root, self._build_folder = root, build_folder
        self._promised = set(map(os.path.realpath, promised))
        self.missing: list[ConfigError] = []

    def path_of(self, name: str) -> Path:
        return located(name, self._root)

    def named(self, name: str, origin: Origin) -> Path:
        path = self.path_of(name)
        if not self.is_there(path):
            self.missing.append(origin.error(f"there is no file {shown(path)}"))
        return path

    def sources(self, file: ProjectFile, project: Origin) -> dict[str, Path]:
        """By kernel name, sorted."""
        found = {
            name: self.named(table.source, project / "kernel" / name / "source")
            for name, table in file.kernel.items()
            if table.source is not None
        }
        named_by_tables = set(found.values())
        origin = project / "build" / "sources"
        patterns = listed(file.build.sources)
        if not (patterns or found):
            raise origin.error('the project has no sources; add, for example, sources = ["kernels/*.mlir"]')
        for path in [path for pattern in patterns for path in self._matches(pattern, origin)]:
            if path not in named_by_tables and (other := found.setdefault(path.stem, path)) != path:
                raise origin.error(
                    f"{shown(other)} and {shown(path)} would share the folder '{path.stem}'; name one of them "
                    f'with [kernel.other-name] source = "{os.path.relpath(path, self._root)}"'
                )
        for name in file.kernel:
            if name not in found:
                self.missing.append((project / "kernel" / name).error(unknown("kernel", name, found)))
        return dict(sorted(found.items()))

    def files(self, pattern: str) -> list[Path]:
        """A file, wherever it is; or what a glob matches outside the build folder."""
        if self.is_there(literal := self.path_of(pattern)):
            return [literal]
        paths = self._globbed(os.path.expanduser(pattern))
        return [path for path in paths if not path.is_relative_to(self._build_folder)]

    def is_there(self, path: Path) -> bool:
        return os.path.isfile(path) or (bool(self._promised) and os.path.realpath(path) in self._promised)

    def _matches(self, pattern: str, origin: Origin) -> list[Path]:
        literal = located(pattern, self._root)
        is_literal = self.is_there(literal) or not glob.has_magic(pattern)
        paths = [literal] if is_literal else self._globbed(os.path.expanduser(pattern))
        # A wide glob must not pick up our own stage files.
        paths = [path for path in paths if not path.is_relative_to(self._build_folder)]
        if not any(map(self.is_there, paths)):
            self.missing.append(origin.error(f"'{pattern}' matches no file outside the build folder"))
        return paths

    def _globbed(self, pattern: str) -> list[Path]:
        names = glob.glob(pattern, root_dir=self._root, recursive=True)
        paths = {located(self._root / name) for name in names}
        parts = Path(pattern).parts
        fixed = list(itertools.takewhile(lambda part: not glob.has_magic(part), parts))
        folder = located(Path(*fixed), self._root)
        for path in self._promised:
            name = Path(os.path.relpath(path, os.path.realpath(folder)))
            if ".." not in name.parts and _would_match(name.parts, parts[len(fixed) :]):
                paths.add(folder / name)
        return sorted(filter(self.is_there, paths))


def _would_match(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """What `glob` would say of a file, were it there."""
    if not (parts and pattern):
        return not (parts or pattern)
    is_visible = not parts[0].startswith(".") or pattern[0].startswith(".")
    if pattern[0] == "**":
        deeper = is_visible and (_would_match(parts[1:], pattern) or _would_match(parts[1:], pattern[1:]))
        return deeper or _would_match(parts, pattern[1:])
    return is_visible and fnmatch.fnmatchcase(parts[0], pattern[0]) and _would_match(parts[1:], pattern[1:])
