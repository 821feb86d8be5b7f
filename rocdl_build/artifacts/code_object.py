"""Reads an AMDGPU code object."""

import io
import math
from typing import Any

import msgspec

from rocdl_build.spec.chips import Chip, chip_table

# Two bits each in e_flags: unsupported, any, off, on.
_SWITCH_SHIFTS = {"sramecc": 10, "xnack": 8}
_HSA_OS_ABI = 64
# COMPUTE_PGM_RSRC1 in a kernel descriptor, and its fields.
_RESOURCES_OFFSET = 48
_VGPR_UNITS_MASK = 0x3F
_WORKGROUP_PROCESSOR_MODE = 1 << 29


class Argument(msgspec.Struct, frozen=True):
    offset: int
    size: int
    kind: str

    @property
    def is_value(self) -> bool:
        """Of a pointer, it means `llvm.byref`."""
        return self.kind == "by_value"


class KernelInfo(msgspec.Struct, frozen=True):
    name: str
    wave_size: int
    vgprs: int
    agprs: int
    sgprs: int
    spills: int
    lds: int
    scratch: int
    max_block_size: int
    code_size: int
    kernarg_size: int
    arguments: tuple[Argument, ...]
    # Then `scratch` is not all that it needs. A code object of version 4 does not say.
    unbounded_stack: bool = False
    # Waves per SIMD. It is None for a chip that we do not know, and in a manifest of an older release.
    occupancy: int | None = None
    occupancy_limit: str | None = None
    # The only one that it may be launched with, if there is one.
    block_size: tuple[int, ...] | None = None


class CodeObject(msgspec.Struct, frozen=True):
    mach: int
    switches: dict[str, str]
    abi: int
    is_loadable: bool
    undefined: tuple[str, ...]
    descriptors: tuple[str, ...]
    kernels: tuple[KernelInfo, ...]
    # The functions that are no kernels, and so were not inlined everywhere.
    helpers: tuple[str, ...] = ()

    @property
    def chip(self) -> str:
        chip = _chip_numbered(self.mach)
        return chip.name if chip else f"{self.mach:#x}"

    @property
    def target(self) -> str:
        return self.chip + "".join(f":{name}{sign}" for name, sign in self.switches.items())


def _chip_numbered(mach: int) -> Chip | None:
    return next((chip for chip in chip_table().values() if chip.mach == mach), None)


def read_code_object(data: bytes) -> CodeObject:
    """Raises ValueError for anything else."""
    from elftools.common.exceptions import ELFError  # only workers and `inspect` pay for this import
    from elftools.elf.elffile import ELFFile

    try:
        return _read(ELFFile(io.BytesIO(data)))
    except (ELFError, KeyError, TypeError, ArithmeticError, msgspec.DecodeError) as error:
        raise ValueError(f"not a readable AMDGPU code object ({error})") from None


def _read(elf: Any) -> CodeObject:
    if elf["e_machine"] != "EM_AMDGPU":
        raise ValueError(f"not an AMDGPU code object: its machine is {elf['e_machine']}")
    symbols, functions, metadata = [], [], {}
    for section in elf.iter_sections():
        if section["sh_type"] == "SHT_DYNSYM":
            symbols = [symbol for symbol in section.iter_symbols() if symbol.name]
        elif section["sh_type"] == "SHT_SYMTAB":
            functions = [symbol.name for symbol in section.iter_symbols() if symbol["st_info"]["type"] == "STT_FUNC"]
        elif section["sh_type"] == "SHT_NOTE":
            for note in section.iter_notes():
                if note["n_name"] == "AMDGPU":
                    metadata = msgspec.msgpack.decode(note["n_descdata"])
    sizes = {symbol.name: symbol["st_size"] for symbol in symbols}
    resources = {symbol.name: _resources(elf, symbol) for symbol in symbols if symbol.name.endswith(".kd")}
    mach = elf["e_flags"] & 0xFF
    signs = {name: ("", "", "-", "+")[elf["e_flags"] >> shift & 3] for name, shift in _SWITCH_SHIFTS.items()}
    return CodeObject(
        mach=mach,
        switches={name: sign for name, sign in signs.items() if sign},
        abi=(elf["e_ident"]["EI_ABIVERSION"] + 2) * 100,
        is_loadable=elf["e_type"] == "ET_DYN" and elf.e_ident_raw[7] == _HSA_OS_ABI,
        undefined=tuple(sorted(symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF")),
        descriptors=tuple(sorted(name.removesuffix(".kd") for name in resources)),
        kernels=tuple(
            _kernel(entry, sizes, _occupancy(entry, resources, mach)) for entry in metadata.get("amdhsa.kernels", ())
        ),
        helpers=tuple(sorted(name for name in functions if f"{name}.kd" not in resources)),
    )


def _resources(elf: Any, descriptor: Any) -> int:
    for offset in elf.address_offsets(descriptor["st_value"] + _RESOURCES_OFFSET):
        elf.stream.seek(offset)
        return int.from_bytes(elf.stream.read(4), "little")
    return 0


def _occupancy(entry: dict[str, Any], resources: dict[str, int], mach: int) -> tuple[int, str] | tuple[None, None]:
    from rocdl_build.artifacts.occupancy import Needs, occupancy_of

    chip, word = _chip_numbered(mach), resources.get(entry[".symbol"])
    if chip is None or word is None:
        return None, None
    needs = Needs(
        wave_size=entry[".wavefront_size"],
        vgpr_units=(word & _VGPR_UNITS_MASK) + 1,
        sgprs=entry[".sgpr_count"],
        lds=entry[".group_segment_fixed_size"],
        smallest_block=math.prod(entry.get(".reqd_workgroup_size", ())),
        largest_block=entry[".max_flat_workgroup_size"],
        asks_for_pair=bool(word & _WORKGROUP_PROCESSOR_MODE),
    )
    return occupancy_of(needs, chip)


def _kernel(entry: dict[str, Any], sizes: dict[str, int], occupancy: tuple[int | None, str | None]) -> KernelInfo:
    arguments = [Argument(item[".offset"], item[".size"], item[".value_kind"]) for item in entry.get(".args", ())]
    return KernelInfo(
        name=entry[".name"],
        wave_size=entry[".wavefront_size"],
        vgprs=entry[".vgpr_count"],
        agprs=entry.get(".agpr_count", 0),
        sgprs=entry[".sgpr_count"],
        spills=entry.get(".vgpr_spill_count", 0) + entry.get(".sgpr_spill_count", 0),
        lds=entry[".group_segment_fixed_size"],
        scratch=entry[".private_segment_fixed_size"],
        block_size=tuple(entry.get(".reqd_workgroup_size", ())) or None,
        max_block_size=entry[".max_flat_workgroup_size"],
        code_size=sizes.get(entry[".name"], 0),
        kernarg_size=entry[".kernarg_segment_size"],
        arguments=tuple(item for item in arguments if not item.kind.startswith("hidden_")),
        unbounded_stack=entry.get(".uses_dynamic_stack", False),
        occupancy=occupancy[0],
        occupancy_limit=occupancy[1],
    )
