"""The Python API."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from rocdl_build.build.result import BuildResult
from rocdl_build.build.run import Build
from rocdl_build.build.selection import Selection
from rocdl_build.build.services import RunOptions
from rocdl_build.doit.runner import run_goals
from rocdl_build.errors import BuildError
from rocdl_build.executors.spares import Spares
from rocdl_build.files import located
from rocdl_build.graph.graph import Graph
from rocdl_build.spec import project as spec
from rocdl_build.spec.formats import OutputTable, Scalar, listed


@dataclass(eq=False)
class _Warmth:
    spares: Spares
    # Holding it keeps its pipeline and plans for the next call.
    last_graph: Graph | None = None


# One for each open `warm_workers` block.
_warm: list[_Warmth] = []


@contextlib.contextmanager
def warm_workers() -> Iterator[None]:
    """Within the block, the builds of all threads keep their workers for the next. They stop at its end."""
    warmth = _Warmth(Spares())
    _warm.append(warmth)
    try:
        yield
    finally:
        _warm.remove(warmth)
        warmth.spares.close()


def _run_build(project: spec.ProjectSpec, jobs: int | None, selection: Selection) -> BuildResult:
    warmth = next(iter(_warm), None)
    options = RunOptions(jobs=jobs, spares=warmth.spares if warmth else None)
    with contextlib.closing(Build(project, options, only=selection.kernels_of(project))) as build:
        if warmth:
            warmth.last_graph = build.graph
        return run_goals(build, selection.goals(build.graph))


@dataclass(frozen=True)
class PlannedStage:
    # As in its file's name, such as "02-device".
    name: str
    # Whether all of the kernel's targets share it.
    shared: bool
    steps: tuple[str, ...]


class Project:
    """Comes from `load_project`."""

    def __init__(self, loaded: spec.ProjectSpec) -> None:
        self._spec = loaded

    def plan(self) -> dict[tuple[str, str], tuple[PlannedStage, ...]]:
        """The stages of each (kernel, target ID). Compiles nothing."""
        with contextlib.closing(Build(self._spec, RunOptions())) as build:
            return {
                (target.kernel.name, target.id): tuple(
                    PlannedStage(stage.label, stage.shared, tuple(action.name for action in stage.actions))
                    for stage in target.plan.stages
                )
                for target in build.graph.targets
            }

    def build(self, *, kernels: Sequence[str] = (), chips: Sequence[str] = (), jobs: int | None = None) -> BuildResult:
        """Builds everything, or only some kernels and chips. A failed kernel shows in the result's `ok`."""
        selection = Selection(_names(kernels), _names(chips))
        return _run_build(self._spec, jobs, selection)


def _names(names: Sequence[str]) -> tuple[str, ...]:
    return listed(names) if isinstance(names, str) else tuple(names)


def load_project(path: str | os.PathLike[str] = ".", *, options: Mapping[str, Scalar] | None = None) -> Project:
    """Reads a project file, or the one in a folder. `options` override it, as `--set` does. Raises ConfigError."""
    return Project(spec.load_project(spec.find_project_file(Path(path)), options))


def compile_string(
    source: str, chips: Sequence[str], *, pipeline: str | None = None, options: Mapping[str, Scalar] | None = None
) -> dict[str, dict[str, bytes]]:
    """Returns code objects by target ID and gpu module, or `part-N/module`. Raises ConfigError or BuildError."""
    with tempfile.TemporaryDirectory(prefix="rocdl-build-") as folder:
        path = Path(folder, "source.mlir")
        path.write_bytes(source.encode("utf-8", "replace"))
        output = OutputTable(bundle=False)
        project = spec.single_file_project(path, _names(chips), Path(folder, "out"), pipeline, options, output)
        result = _run_build(project, None, Selection())
        if not result.ok:
            raise BuildError(
                msgspec.structs.replace(item, file="<string>") if located(item.file) == located(path) else item
                for item in result.diagnostics
            )
        objects: dict[str, dict[str, bytes]] = {}
        for (kernel, target, module), file in result.code_objects.items():
            part = kernel.partition(".")[2]
            objects.setdefault(target, {})[f"{part}/{module}" if part else module] = file.read_bytes()
        return objects
