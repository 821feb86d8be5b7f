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
from rocdl_build.spec.globs import Glob
from rocdl_build.spec.kernel_tables import defined_by_tables, has_own_source, is_pattern
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.templates import stem


class SourceFinder:
    """What is not there goes to `missing` instead of being raised, since a doit task may be about to write it."""

    def __init__(self, root: Path, build_folder: Path, promised: Collection[Path]) -> None:
        self.root, self._build_folder = root, build_folder
        self._promised = set(map(os.path.realpath, promised))
        self.missing: list[ConfigError] = []
        self.globs: set[Glob] = set()

    def path_of(self, name: str) -> Path:
        return located(name, self.root)

    def named(self, name: str, origin: Origin) -> Path:
        path = self.path_of(name)
        if not self.is_there(path):
            self.missing.append(origin.error(f"there is no file {shown(path)}"))
        return path

    def inputs(self, pattern: str, origin: Origin) -> list[Path]:
        """As `files`, for what must be there."""
        if paths := self.files(pattern):
            return paths
        self.missing.append(origin.error(f"'{pattern}' matches no file"))
        return [] if glob.has_magic(pattern) else [self.path_of(pattern)]

    def sources(self, file: ProjectFile, project: Origin) -> dict[str, Path | None]:
        """By kernel name, sorted. None for a kernel whose tables alone say what it is made from."""
        origin = project / "build" / "sources"
        patterns = listed(file.build.sources)
        if not (patterns or any(map(has_own_source, file.kernel.values()))):
            raise origin.error('the project has no sources; add, for example, sources = ["kernels/*.mlir"]')
        # A table asks for its template, even where the globs end in .mlir.
        asked_for = [path for pattern in patterns for path in self.files(f"{pattern}.in") if stem(path) in file.kernel]
        matches = [path for pattern in patterns for path in self._matches(pattern, origin, asked_for)]
        names, taken = set(map(stem, matches)), self._named_by_tables(file)
        found: dict[str, Path | None] = dict.fromkeys(defined_by_tables(file.kernel, names))
        for path in [*matches, *(path for path in asked_for if stem(path) not in names)]:
            table = file.kernel.get(stem(path))
            if path in taken and (table is None or table.source or table.generate):
                continue
            other = found.get(stem(path)) or self._own_source(file, stem(path)) or path
            if other != path:
                raise origin.error(
                    f"{shown(other)} and {shown(path)} would share the folder '{stem(path)}'; name one of them "
                    f'with [kernel.other-name] source = "{os.path.relpath(path, self.root)}"'
                )
            found[stem(path)] = path
        for name in file.kernel:
            if name not in found and not (is_pattern(name, found) and fnmatch.filter(found, name)):
                self.missing.append((project / "kernel" / name).error(unknown("kernel", name, found)))
        return dict(sorted(found.items()))

    def _own_source(self, file: ProjectFile, name: str) -> Path | None:
        source = file.kernel[name].source if name in file.kernel else None
        return None if source is None else self.path_of(source)

    def _named_by_tables(self, file: ProjectFile) -> set[Path]:
        """As a source or a library. They are built under their own names only if a table asks for that."""
        tables = [each for table in file.kernel.values() for each in (table, *table.chip.values())]
        return {self.path_of(name) for table in tables for name in (*listed(table.source), *listed(table.link))}

    def files(self, pattern: str) -> list[Path]:
        """A file, wherever it is; or what a glob matches outside the build folder."""
        if self.is_there(literal := self.path_of(pattern)):
            return [literal]
        paths = self._globbed(os.path.expanduser(pattern))
        return self._outside_build_folder(paths)

    def _outside_build_folder(self, paths: Sequence[Path]) -> list[Path]:
        inside = os.path.join(self._build_folder, "")
        return [path for path in paths if not f"{path}/".startswith(inside)]

    def is_there(self, path: Path) -> bool:
        return os.path.isfile(path) or (bool(self._promised) and os.path.realpath(path) in self._promised)

    def _matches(self, pattern: str, origin: Origin, templates: Sequence[Path]) -> list[Path]:
        literal = located(pattern, self.root)
        is_literal = self.is_there(literal) or not glob.has_magic(pattern)
        paths = [literal] if is_literal else self._globbed(os.path.expanduser(pattern))
        # A wide glob must not pick up our own stage files.
        paths = self._outside_build_folder(paths)
        if not any(map(self.is_there, paths)) and set(templates).isdisjoint(self.files(f"{pattern}.in")):
            self.missing.append(origin.error(f"'{pattern}' matches no file outside the build folder"))
        return paths

    def _globbed(self, pattern: str) -> list[Path]:
        names = glob.glob(pattern, root_dir=self.root, recursive=True)
        self.globs.add(wide := Glob(pattern, self.root))
        paths = {located(self.root / name) for name in names if not wide.strays_into_build(name)}
        parts = Path(pattern).parts
        fixed = list(itertools.takewhile(lambda part: not glob.has_magic(part), parts))
        folder = located(Path(*fixed), self.root)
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
