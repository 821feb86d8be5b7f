"""Reads an AMDGPU code object."""

import io
from typing import Any

import msgspec

from rocdl_build.spec.chips import chip_table

# Two bits each in e_flags: unsupported, any, off, on.
_SWITCH_SHIFTS = {"sramecc": 10, "xnack": 8}
_HSA_OS_ABI = 64


class Argument(msgspec.Struct, frozen=True):
    offset: int
    size: int
    kind: str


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


class CodeObject(msgspec.Struct, frozen=True):
    mach: int
    switches: dict[str, str]
    abi: int
    is_loadable: bool
    undefined: tuple[str, ...]
    descriptors: tuple[str, ...]
    kernels: tuple[KernelInfo, ...]

    @property
    def chip(self) -> str:
        return next((chip.name for chip in chip_table().values() if chip.mach == self.mach), f"{self.mach:#x}")

    @property
    def target(self) -> str:
        return self.chip + "".join(f":{name}{sign}" for name, sign in self.switches.items())


def read_code_object(data: bytes) -> CodeObject:
    """Raises ValueError for anything else."""
    from elftools.common.exceptions import ELFError  # only workers and `inspect` pay for this import
    from elftools.elf.elffile import ELFFile

    try:
        return _read(ELFFile(io.BytesIO(data)))
    except (ELFError, KeyError, TypeError, OverflowError, msgspec.DecodeError) as error:
        raise ValueError(f"not a readable AMDGPU code object ({error})") from None


def _read(elf: Any) -> CodeObject:
    if elf["e_machine"] != "EM_AMDGPU":
        raise ValueError(f"not an AMDGPU code object: its machine is {elf['e_machine']}")
    symbols, metadata = [], {}
    for section in elf.iter_sections():
        if section["sh_type"] == "SHT_DYNSYM":
            symbols = [symbol for symbol in section.iter_symbols() if symbol.name]
        elif section["sh_type"] == "SHT_NOTE":
            for note in section.iter_notes():
                if note["n_name"] == "AMDGPU":
                    metadata = msgspec.msgpack.decode(note["n_descdata"])
    sizes = {symbol.name: symbol["st_size"] for symbol in symbols}
    signs = {name: ("", "", "-", "+")[elf["e_flags"] >> shift & 3] for name, shift in _SWITCH_SHIFTS.items()}
    return CodeObject(
        mach=elf["e_flags"] & 0xFF,
        switches={name: sign for name, sign in signs.items() if sign},
        abi=(elf["e_ident"]["EI_ABIVERSION"] + 2) * 100,
        is_loadable=elf["e_type"] == "ET_DYN" and elf.e_ident_raw[7] == _HSA_OS_ABI,
        undefined=tuple(sorted(symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF")),
        descriptors=tuple(sorted(name.removesuffix(".kd") for name in sizes if name.endswith(".kd"))),
        kernels=tuple(_kernel(entry, sizes) for entry in metadata.get("amdhsa.kernels", ())),
    )


def _kernel(entry: dict[str, Any], sizes: dict[str, int]) -> KernelInfo:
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
        max_block_size=entry[".max_flat_workgroup_size"],
        code_size=sizes.get(entry[".name"], 0),
        kernarg_size=entry[".kernarg_segment_size"],
        arguments=tuple(item for item in arguments if not item.kind.startswith("hidden_")),
        unbounded_stack=entry.get(".uses_dynamic_stack", False),
    )
