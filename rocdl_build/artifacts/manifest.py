"""The manifest: what a build made and from what, with nothing of the machine or the moment."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from rocdl_build.artifacts.code_object import KernelInfo
from rocdl_build.artifacts.shaped_type import Sizes
from rocdl_build.errors import ConfigError
from rocdl_build.files import read_limited, shown

MANIFEST_VERSION = 1
_LARGEST = 2**31


class SourceArgument(msgspec.Struct, frozen=True):
    # The source's, without its `%`, or else "arg" and its position.
    name: str
    type: str
    # These two are set for a memref. None in a shape stands for `?`.
    element: str | None = None
    shape: Sizes | None = None


class ModuleRecord(msgspec.Struct, frozen=True):
    path: str
    sha256: str
    size: int
    kernels: tuple[KernelInfo, ...]
    # Each kernel function's argument types, before they were lowered.
    signatures: dict[str, tuple[str, ...]] = {}
    # The same, with more about each.
    arguments: dict[str, tuple[SourceArgument, ...]] = {}


class FunctionType(msgspec.Struct, frozen=True):
    inputs: tuple[str, ...]
    results: tuple[str, ...]


class HostFunction(msgspec.Struct, frozen=True):
    # As the source has it, and as it was just before it was lowered: by then a tensor is a memref.
    declared: FunctionType
    bufferized: FunctionType


class TargetRecord(msgspec.Struct, frozen=True):
    options: dict[str, Any]
    modules: dict[str, ModuleRecord]
    functions: dict[str, HostFunction] = {}
    params: dict[str, Any] = {}
    # For "code_object" and "bundle". None if no release is known to load it.
    oldest_rocm: dict[str, str | None] = {}


class Input(msgspec.Struct, frozen=True):
    name: str
    sha256: str


class GeneratorRecord(msgspec.Struct, frozen=True):
    command: tuple[str, ...]
    inputs: tuple[Input, ...]


class SourceRecord(msgspec.Struct, frozen=True):
    """What some of a kernel's targets are made from."""

    # Where the stages that they share are.
    folder: str
    source: Input
    pipeline: Input
    link: tuple[Input, ...]
    generator: GeneratorRecord | None = None


class KernelRecord(msgspec.Struct, frozen=True):
    # These three and `generator` are those of its first target.
    source: Input
    pipeline: Input
    link: tuple[Input, ...]
    targets: dict[str, TargetRecord]
    # By step: its program and its `inputs`, under the names that the pipeline gives them.
    step_inputs: dict[str, tuple[Input, ...]] = {}
    generator: GeneratorRecord | None = None
    # By target, unless all are made from the same text, links and pipeline.
    sources: dict[str, SourceRecord] = {}
    # The name that it has in common with the other variants of its matrix.
    variant_of: str | None = None

    def made_from(self, name: str, target: str) -> SourceRecord:
        """`name` is the kernel's."""
        return self.sources.get(target) or SourceRecord(name, self.source, self.pipeline, self.link, self.generator)


class Manifest(msgspec.Struct, frozen=True):
    version: int
    # False after a failed or partial build. Only what is current is listed.
    complete: bool
    toolchain: dict[str, str]
    kernels: dict[str, KernelRecord]
    # Each file's path below the build folder and its SHA-256, in the order of the stages.
    outputs: dict[str, str]

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"

    def entry_points(self) -> Iterator[tuple[str, str, str, KernelInfo]]:
        """(kernel folder, gpu module, target, figures) for each kernel function."""
        for name, kernel in self.kernels.items():
            for target, record in kernel.targets.items():
                for module, built in record.modules.items():
                    yield from ((name, module, target, info) for info in built.kernels)

    def damaged_outputs(self, directory: Path) -> Iterator[tuple[str, str]]:
        for name, digest in self.outputs.items():
            if not (directory / name).is_file():
                yield name, "is missing"
            elif hashlib.sha256((directory / name).read_bytes()).hexdigest() != digest:
                yield name, "differs from the manifest"


class Listed(msgspec.Struct):
    """What the manifests of all releases have, and other programs' files of that name do not."""

    version: int
    toolchain: dict[str, str]
    outputs: dict[str, str]


class _Versioned(msgspec.Struct):
    version: Any = MANIFEST_VERSION


def read_manifest(path: Path) -> Manifest:
    data = read_limited(path, _LARGEST)
    try:
        if (version := msgspec.json.decode(data, type=_Versioned).version) != MANIFEST_VERSION:
            raise ConfigError(f"this release reads manifest version {MANIFEST_VERSION}, not {version!r}", shown(path))
        return msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ConfigError(f"not a manifest: {error}", shown(path)) from None
