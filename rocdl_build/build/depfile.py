"""Tells another build system when to run this one again."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rocdl_build.artifacts.layout import DEPFILE_MARK, HEADERS_STAMP
from rocdl_build.artifacts.manifest import read_manifest
from rocdl_build.digests import key_of
from rocdl_build.errors import ConfigError
from rocdl_build.files import located, shown, write_atomically
from rocdl_build.graph.graph import Graph
from rocdl_build.graph.rule import AnyRule
from rocdl_build.spec import shipped
from rocdl_build.spec.project import MANIFEST_FILE, ProjectSpec
from rocdl_build.spec.toolchain import DEVICE_LIBRARIES

# Seconds that are older than any input. Make and Ninja give 0 a meaning of its own.
_LONG_AGO = range(2, 365 * 24 * 3600)


class Depfile(NamedTuple):
    path: Path
    # The build folder as `-o` spelt it, since the other system compares names as text.
    folder: Path | None

    def write(self, project: ProjectSpec, graph: Graph, rules: Sequence[AnyRule], has_succeeded: bool) -> None:
        """The other system goes by the manifest's time, so that is now only if there is nothing left to do."""
        manifest, mark = project.directory / MANIFEST_FILE, project.directory / DEPFILE_MARK
        mark.touch()
        backdate(manifest, project)
        paths = sorted(_with_folders_of_links(_inputs(project, graph, rules)))
        if self.path.resolve() in map(Path.resolve, paths):
            raise ConfigError("--depfile would write over this input of the build", shown(self.path))
        inputs = [_escaped(path) for path in (*paths, mark)]
        target = self.folder / MANIFEST_FILE if self.folder else Path(shown(manifest))
        rule = " \\\n  ".join([f"{_escaped(target)}:", *inputs])
        # With a rule of its own, an input that is deleted does not stop Make.
        empty_rules = [name.replace("%", r"\%") + ":" for name in inputs]
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(os.fsencode("\n".join([rule, *empty_rules, ""])))
        # We write in these ourselves.
        own = {*project.directory.parents, *located(self.path).parents}
        has_changed = any(_is_newer(path, project.read_at) for path in paths if path not in own)
        if has_succeeded and manifest.is_file():
            _stamp_headers(project.directory)
            if has_changed:
                # Ninja goes by the newer of the two outputs. It still compiles what includes this one.
                backdate(project.directory / HEADERS_STAMP, project)
            else:
                backdate(mark, project)
                os.utime(manifest)


def backdate(output: Path, project: ProjectSpec) -> None:
    # Not the same time twice: Ninja takes an output whose time did not change to be as new as its inputs.
    long_ago = _LONG_AGO[project.read_at % len(_LONG_AGO)]
    with contextlib.suppress(FileNotFoundError):
        os.utime(output, (long_ago, long_ago))


def _inputs(project: ProjectSpec, graph: Graph, rules: Iterable[AnyRule]) -> Iterator[Path]:
    # An upgrade writes this file again, and is the only way to another version of the pinned toolchain.
    yield shipped.PACKAGE / "version.py"
    if project.file:
        yield project.file
    yield from (path for pipeline in project.pipelines for path in pipeline.files)
    yield from (path for rule in rules for path in (*rule.inputs, *rule.outside_inputs))
    steps = {files for target in graph.targets for stage in target.plan.stages for files in stage.files}
    for each in {*project.globs, *(each for files in steps for each in files.globs)}:
        yield from each.folders()
    toolchain = project.toolchain
    if toolchain.chosen.bindings:
        yield from Path(toolchain.bindings_folder).glob("_mlir_libs/*.so*")
    if toolchain.chosen.linker:
        yield Path(toolchain.linker)
    if toolchain.chosen.device_libs:
        yield from (Path(toolchain.device_libs, name) for name in DEVICE_LIBRARIES)


def _with_folders_of_links(inputs: Iterable[Path]) -> set[Path]:
    """Make and Ninja follow a symlink, so only the time of its folder shows them that it leads somewhere else."""
    found = set(inputs)
    waiting, seen = list(found), set[Path]()
    while waiting:
        if (path := waiting.pop()) in seen:
            continue
        seen.add(path)
        waiting.append(path.parent)
        if path.is_symlink():
            folder = path.parent.resolve()
            found.add(folder)
            waiting.append(folder / path.readlink())
    return found


def _is_newer(path: Path, moment: int) -> bool:
    return not path.exists() or path.stat().st_mtime_ns > moment


def _escaped(path: Path) -> str:
    if re.search(r"[\n\r\t\\]", str(path)):
        raise ConfigError("a depfile cannot name a path with a line break, a tab or a backslash", repr(shown(path)))
    return re.sub(r"[ #:]", r"\\\g<0>", str(path)).replace("$", "$$")


def _stamp_headers(folder: Path) -> None:
    """Each header includes this file. Unlike theirs, its name is known before the build, as Ninja needs."""
    outputs = read_manifest(folder / MANIFEST_FILE).outputs
    text = f"/* {key_of({name: content for name, content in outputs.items() if name.endswith('.h')})} */\n".encode()
    stamp = folder / HEADERS_STAMP
    if not stamp.is_file() or stamp.read_bytes() != text:
        write_atomically(stamp, text)
