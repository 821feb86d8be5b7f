"""What a header says of one kernel function."""

import msgspec

from rocdl_build.artifacts.code_object import KernelInfo
from rocdl_build.artifacts.manifest import SourceArgument


class Storage(msgspec.Struct, frozen=True):
    """The options that decide how a memref's elements lie."""

    index_bits: int
    packs_sub_byte: bool


class Function(msgspec.Struct, frozen=True):
    # By target ID. They all lay the arguments out alike.
    infos: dict[str, KernelInfo]
    # The argument types when the function first appeared, which name the struct's fields, and once it was lowered.
    first: tuple[str, ...]
    lowered: tuple[str, ...]
    # As they were just before lowering, for each target.
    arguments: tuple[tuple[SourceArgument, ...], ...]
    # For each target too.
    storage: tuple[Storage, ...]

    @property
    def info(self) -> KernelInfo:
        return next(iter(self.infos.values()))

    @property
    def name(self) -> str:
        return self.info.name
