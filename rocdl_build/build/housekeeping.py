"""Decides which of our files leave the build folder, and which files are not ours to replace."""

import os
from collections.abc import Iterable, Mapping

import msgspec

from rocdl_build.artifacts.layout import RUN_FOLDER
from rocdl_build.artifacts.manifest import Listed
from rocdl_build.build.folder import BuildFolder
from rocdl_build.build.outcomes import Outcomes
from rocdl_build.digests import Digest
from rocdl_build.errors import ConfigError
from rocdl_build.files import shown
from rocdl_build.graph.graph import Graph
from rocdl_build.graph.kernel import KernelRules
from rocdl_build.spec.parts import name_without_part
from rocdl_build.spec.project import MANIFEST_FILE


def refuse_foreign_manifest(folder: BuildFolder) -> None:
    """Its name is a common one, unlike those of our other outputs. A damaged one of ours may be replaced."""
    path = folder.path / MANIFEST_FILE
    if not os.path.lexists(path):
        return
    try:
        is_ours = bool(msgspec.json.decode(path.read_bytes(), type=Listed))
    except msgspec.ValidationError:
        is_ours = False
    except (OSError, UnicodeDecodeError, msgspec.DecodeError, RecursionError):
        is_ours = MANIFEST_FILE in folder.written()
    if not is_ours:
        raise ConfigError("rocdl-build did not write this file; move it, or build into another folder", shown(path))


def sweep(folder: BuildFolder, graph: Graph, known: Outcomes, spawned: Iterable[str]) -> None:
    """Removes the files of rules that the project no longer has."""
    for name, outcome in list(known.by_name.items()):
        folder.claim(name, outcome.files)
    current = {*graph.rules, *spawned}
    if graph.manifest.project.owns_directory:
        folder.sweep(current, lambda name: True)
    else:
        folder.sweep(current, lambda name: _is_of_these_targets(name, graph.kernels) or _is_of_lost_part(name, graph))


def _is_of_lost_part(name: str, graph: Graph) -> bool:
    """Whether a file is left from when the source was divided in another way, or not at all."""
    kernel = name.removeprefix(RUN_FOLDER).partition("/")[0]
    sources = {each.kernel.selectors[0] for each in graph.kernels.values() if each.kernel.after is None}
    return kernel not in graph.kernels and name_without_part(kernel) in sources


def drop_other_targets(folder: BuildFolder, kernel: KernelRules, normalised: Mapping[str, Digest] | None) -> None:
    """In a folder that several runs share, what they built for other targets stays until the source changes.

    `normalised` is what the source gives now, or None if it fails.
    """
    if kernel.sources[0].writer is not None:
        return  # nothing is kept of a template's other targets, since their text can change while ours does not
    file = kernel.sources[0].stage_file
    if normalised is None or folder.written().get(file) != {normalised[file]}:
        folder.sweep((), lambda name: name.removeprefix(RUN_FOLDER).startswith(f"{kernel.kernel.name}/"))


def other_targets(folder: BuildFolder, graph: Graph) -> list[str]:
    """The folders of the code objects that earlier runs left for these kernels."""
    kernels = tuple(f"{kernel}/" for kernel in graph.kernels)
    names = [name for name in folder.written() if name.startswith(kernels) and name.endswith(".hsaco")]
    return sorted({os.path.dirname(name) for name in names if not _is_of_these_targets(name, graph.kernels)})


def _is_of_these_targets(name: str, kernels: Mapping[str, KernelRules]) -> bool:
    """Whether a file is of one of these kernels, and not in the folder of a target that this run lacks."""
    kernel, *rest = name.removeprefix(RUN_FOLDER).split("/")
    if kernel not in kernels:
        return False
    is_shared = len(rest) == 1 or rest[0].endswith(".passes") or kernels[kernel].sources[0].writer is not None
    return is_shared or any(rest[0] == target.plan.target.folder for target in kernels[kernel].targets)
