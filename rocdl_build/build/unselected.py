"""What the manifest says of the kernels that a narrow build leaves out, found without making their rules.

Such a kernel keeps its entry in the last manifest if the settings, its inputs and its outputs are as they were then.
"""

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import msgspec

from rocdl_build.artifacts.manifest import Input, KernelRecord
from rocdl_build.build.folder import BuildFolder
from rocdl_build.build.inputs import Inputs
from rocdl_build.build.outcomes import Outcomes
from rocdl_build.digests import Digest, digest, file_digest
from rocdl_build.errors import ConfigError
from rocdl_build.files import write_atomically
from rocdl_build.graph.manifest import ManifestRecipe, input_record, pipeline_record
from rocdl_build.graph.rule import task_name
from rocdl_build.graph.source import INPUT_LABEL
from rocdl_build.spec import templates
from rocdl_build.spec.kernel import Kernel
from rocdl_build.spec.project import MANIFEST_FILE, ProjectSpec

_FILE = "manifest-basis.json"


class Basis(msgspec.Struct, frozen=True):
    """What a manifest was made under."""

    settings: Digest
    manifest: Digest
    # The kernels of which it lacks something.
    incomplete: frozenset[str]

    def write(self, folder: BuildFolder) -> None:
        write_atomically(folder.state / _FILE, msgspec.json.encode(self), folder.state / "partial" / _FILE)


class Entry(msgspec.Struct, frozen=True):
    record: KernelRecord | msgspec.Raw
    outputs: dict[str, Digest]
    is_complete: bool


class _LastManifest(msgspec.Struct):
    kernels: dict[str, msgspec.Raw]
    outputs: dict[str, Digest]


class _MadeFrom(msgspec.Struct):
    source: Input
    link: tuple[Input, ...]


def entries_of(
    kernels: Iterable[Kernel], project: ProjectSpec, folder: BuildFolder, settings: Digest, saved: Collection[str]
) -> dict[str, Entry]:
    """For those of the kernels that need no closer look. `saved` names the rules that doit's state knows."""
    known, last, entries = Outcomes(Inputs()), dict(_intact_entries(folder, settings)), {}
    plain = {
        each for each in project.pipelines if not any(s.inputs or s.kind == "command" for s in each.steps.values())
    }
    for kernel in kernels:
        if kernel.generator or kernel.others or kernel.pipeline not in plain:
            continue
        try:
            source, *link = (input_record(path, project, known) for path in (kernel.source, *kernel.link))
        except ConfigError:
            continue
        entry = last.get(kernel.name)
        if entry and isinstance(entry.record, msgspec.Raw):
            if msgspec.json.decode(entry.record, type=_MadeFrom) == _MadeFrom(source, tuple(link)):
                entries[kernel.name] = entry
        elif not (templates.is_template(kernel.source) or task_name("stage", f"{kernel.name}/{INPUT_LABEL}") in saved):
            entries[kernel.name] = Entry(
                KernelRecord(source, pipeline_record(kernel.pipeline), tuple(link), {}), {}, False
            )
    return entries


def _intact_entries(folder: BuildFolder, settings: Digest) -> Iterator[tuple[str, Entry]]:
    with contextlib.suppress(OSError, UnicodeDecodeError, msgspec.DecodeError):
        basis = msgspec.json.decode((folder.state / _FILE).read_bytes(), type=Basis)
        data = (folder.path / MANIFEST_FILE).read_bytes()
        if (basis.settings, basis.manifest) != (settings, digest(data)):
            return
        last, since = msgspec.json.decode(data, type=_LastManifest), (folder.state / _FILE).stat().st_mtime_ns
        outputs = _by_kernel(last.outputs)
        for name, record in last.kernels.items():
            own = outputs.get(name, {})
            if all(_is_intact(f"{folder.path}/{file}", content, since) for file, content in own.items()):
                yield name, Entry(record, own, name not in basis.incomplete)


def _is_intact(path: str, content: Digest, since: int) -> bool:
    """Unlike mtime, ctime cannot be set back."""
    try:
        return os.stat(path).st_ctime_ns < since or file_digest(path) == content
    except OSError:
        return False


def _by_kernel(outputs: Mapping[str, Digest]) -> dict[str, dict[str, Digest]]:
    grouped: dict[str, dict[str, Digest]] = {}
    for name, content in outputs.items():
        grouped.setdefault(name.partition("/")[0], {})[name] = content
    return grouped


def merged(recipe: ManifestRecipe, entries: Mapping[str, Entry], project: ProjectSpec) -> ManifestRecipe:
    """The manifest of the whole project, from that of the kernels which have no entry."""
    records: dict[str, Any] = recipe.kernels | {name: entry.record for name, entry in entries.items()}
    outputs = _by_kernel(recipe.outputs) | {name: entry.outputs for name, entry in entries.items()}
    names = [kernel.name for kernel in project.kernels]
    return ManifestRecipe(
        kernels={name: records[name] for name in names if name in records},
        outputs={file: content for name in names for file, content in outputs.get(name, {}).items()},
        toolchain=recipe.toolchain,
        complete=recipe.complete and all(entry.is_complete for entry in entries.values()),
    )
