"""The Python API."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from rocdl_build.errors import BuildError
from rocdl_build.spec import project as spec
from rocdl_build.spec.formats import OutputTable, Scalar, listed
from rocdl_build.tasks import drive
from rocdl_build.tasks.drive import BuildResult
from rocdl_build.tasks.engine import RunOptions
from rocdl_build.tasks.session import Session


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
        session = Session(self._spec, RunOptions())
        session.close()
        return {
            (last.root.folder, last.plan.target.id): tuple(
                PlannedStage(stage.label, stage.shared, tuple(action.name for action in stage.actions))
                for stage in last.plan.stages
            )
            for last in session.graph.manifest.ends
        }

    def build(self, *, kernels: Sequence[str] = (), chips: Sequence[str] = (), jobs: int | None = None) -> BuildResult:
        """Builds everything, or only some kernels and chips. A failed kernel shows in the result's `ok`."""
        selection = drive.Selection(_names(kernels), _names(chips))
        return drive.build(self._spec, RunOptions(jobs=jobs), selection)


def _names(names: Sequence[str]) -> tuple[str, ...]:
    return listed(names) if isinstance(names, str) else tuple(names)


def load_project(path: str | os.PathLike[str] = ".", *, options: Mapping[str, Scalar] | None = None) -> Project:
    """Reads a project file, or the one in a folder. `options` override it, as `--set` does. Raises ConfigError."""
    return Project(spec.load_project(spec.find_project_file(Path(path)), options))


def compile_string(
    source: str, chips: Sequence[str], *, pipeline: str | None = None, options: Mapping[str, Scalar] | None = None
) -> dict[str, dict[str, bytes]]:
    """Returns code objects by target ID and gpu module. Raises ConfigError or BuildError."""
    with tempfile.TemporaryDirectory(prefix="rocdl-build-") as folder:
        path = Path(folder, "source.mlir")
        path.write_bytes(source.encode("utf-8", "replace"))
        output = OutputTable(bundle=False)
        project = spec.single_file_project(path, _names(chips), Path(folder, "out"), pipeline, options, output)
        result = drive.build(project, RunOptions(), drive.Selection())
        if not result.ok:
            raise BuildError(
                msgspec.structs.replace(item, file="<string>") if os.path.abspath(item.file) == str(path) else item
                for item in result.diagnostics
            )
        objects: dict[str, dict[str, bytes]] = {}
        for (_, target, module), file in result.code_objects.items():
            objects.setdefault(target, {})[module] = file.read_bytes()
        return objects
