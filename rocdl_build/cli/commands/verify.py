"""rocdl-build verify"""

import argparse
import tempfile
from pathlib import Path

import msgspec

from rocdl_build.artifacts.manifest import Manifest, read_manifest
from rocdl_build.build.selection import Selection
from rocdl_build.build.services import RunOptions
from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import counted, print_diagnostics, print_json
from rocdl_build.doit.runner import run_build
from rocdl_build.errors import Diagnostic
from rocdl_build.files import shown
from rocdl_build.spec.project import MANIFEST_FILE, ProjectSpec


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("manifest", type=shared.path, nargs="?", metavar="MANIFEST", help="or its folder (default: the project's)")
    add("--outputs", type=shared.path, metavar="DIR", help="the folder to check (default: the manifest's)")
    add("--rebuild", action="store_true", help="also build the project again, elsewhere and with no cache")
    shared.add_project(parser)
    shared.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    path = shared.manifest_path(arguments.manifest or shared.project_of(arguments).directory / MANIFEST_FILE)
    manifest, folder = read_manifest(path), arguments.outputs or path.parent
    problems = [Diagnostic("error", state, shown(folder / name)) for name, state in manifest.damaged_outputs(folder)]
    if not manifest.complete:
        problems.append(Diagnostic("error", "the manifest is of a failed or partial build", shown(path)))
    if arguments.rebuild:
        problems += _rebuild(shared.project_of(arguments), manifest, folder)
    if arguments.json:
        print_json({"ok": not problems, "checked": len(manifest.outputs), "diagnostics": problems})
    elif not problems:
        references = "the manifest and a rebuild" if arguments.rebuild else "the manifest"
        print(f"{counted(len(manifest.outputs), 'output')} match {references}")
    print_diagnostics(problems)
    return 1 if problems else 0


def _rebuild(project: ProjectSpec, recorded: Manifest, folder: Path) -> list[Diagnostic]:
    with tempfile.TemporaryDirectory(prefix="rocdl-build-") as scratch:
        elsewhere = msgspec.structs.replace(project, directory=Path(scratch, "build"))
        dumps = any(".passes/" in name for name in recorded.outputs)
        options = RunOptions(cache=Path(scratch, "cache"), use_remote=False, dump_passes=dumps)
        if not (result := run_build(elsewhere, options, Selection())).ok:
            return list(result.diagnostics)
        rebuilt = read_manifest(elsewhere.directory / MANIFEST_FILE)
    notes = [
        f"the toolchain differs: {part}"
        for part, value in rebuilt.toolchain.items()
        if recorded.toolchain.get(part) != value
    ]
    first: dict[str, str] = {}
    # Outputs are listed in the order of the stages, so a kernel's first difference is the cause of the rest.
    for name in rebuilt.outputs | recorded.outputs:
        if rebuilt.outputs.get(name) != recorded.outputs.get(name):
            first.setdefault(name.partition("/")[0], name)
    problems = []
    for kernel, name in first.items():
        old, new = recorded.kernels.get(kernel), rebuilt.kernels.get(kernel)
        edited = [
            f"the {part} has changed"
            for part in ("source", "pipeline")
            if old and new and getattr(old, part) != getattr(new, part)
        ]
        if old and new and old.step_inputs != new.step_inputs:
            edited.append("a step's program or inputs have changed")
        message = f"the rebuild first differs here, at stage {Path(name).stem}"
        problems.append(Diagnostic("error", message, shown(folder / name), notes=(*edited, *notes)))
    return problems
