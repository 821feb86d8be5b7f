"""The kernel functions in some code objects and bundles, with each variant's rank among its fellows."""

import collections
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rocdl_build.artifacts import bundle
from rocdl_build.artifacts.code_object import KernelInfo, read_code_object
from rocdl_build.artifacts.figures import ranking_key
from rocdl_build.artifacts.manifest import read_manifest
from rocdl_build.errors import ConfigError
from rocdl_build.files import read_limited, shown
from rocdl_build.spec.project import MANIFEST_FILE

_LARGEST = 2**32


@dataclass(frozen=True)
class Entry:
    file: Path
    target: str
    size: int
    info: KernelInfo
    # The kernel's folder, if a manifest lists the file.
    folder: Path | None = None
    variant_of: str | None = None
    # From 1, among the variants for this target.
    rank: int | None = None


def take_inventory(files: Sequence[Path]) -> list[Entry]:
    listed_in = functools.cache(_listed_files)
    entries = []
    for file in files:
        # A bundle is in its kernel's folder, and a code object one further down.
        path = file.absolute()
        folder = next((each for each in path.parents[:2] if path in listed_in(each.parent)), None)
        variant_of = listed_in(folder.parent)[path] if folder else None
        entries += [Entry(file, *each, folder, variant_of) for each in _read(file)]
    return _ranked(entries)


def _listed_files(directory: Path) -> dict[Path, str | None]:
    """The current outputs of kernels, each with what its kernel is a variant of."""
    try:
        manifest = read_manifest(directory / MANIFEST_FILE)
    except ConfigError:
        return {}
    owners = {name: manifest.kernels.get(name.partition("/")[0]) for name in manifest.outputs}
    return {directory / name: kernel.variant_of for name, kernel in owners.items() if kernel}


def _read(file: Path) -> Iterator[tuple[str, int, KernelInfo]]:
    data = read_limited(file, _LARGEST)
    try:
        is_bundle = data.startswith((bundle.MAGIC, bundle.COMPRESSED_MAGIC))
        for content in [v for k, v in bundle.read_bundle(data).items() if "amdgcn" in k] if is_bundle else [data]:
            code_object = read_code_object(content)
            yield from ((code_object.target, len(content), kernel) for kernel in code_object.kernels)
    except ValueError as error:
        raise ConfigError(str(error), shown(file)) from None


def _ranked(entries: Sequence[Entry]) -> list[Entry]:
    """Equal variants share a rank."""
    functions = collections.defaultdict(list)
    for entry in entries:
        functions[entry.variant_of, entry.target, entry.folder].append(entry.info)
    keys: dict[tuple[str, str], dict[Path | None, list[int]]] = collections.defaultdict(dict)
    for (name, target, folder), kernels in functions.items():
        if name is not None:
            keys[name, target][folder] = ranking_key(kernels)

    def rank(entry: Entry) -> int | None:
        if entry.variant_of is None:
            return None
        fellows = keys[entry.variant_of, entry.target]
        return 1 + sum(key < fellows[entry.folder] for key in fellows.values())

    return [replace(entry, rank=rank(entry)) for entry in entries]
