"""The table of each chip's matrix instructions, with the lanes that hold their operands."""

import functools

import msgspec

from rocdl_build.spec import shipped
from rocdl_build.spec.chip_ops import chips_named

Rows = tuple[tuple[int, ...], ...]


class Instruction(msgspec.Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    inputs: str
    sums: str
    k: int
    # Empty for those of its cores.
    chips: tuple[str, ...] = ()
    result_rows: Rows = ()


class Cores(msgspec.Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    chips: tuple[str, ...]
    wave_size: int
    op: str
    attributes: dict[str, int] = {}
    copies: bool = False
    result_rows: Rows
    unsigned: bool = False
    instructions: tuple[Instruction, ...]

    def instructions_for(self, inputs: str) -> list[Instruction]:
        """Widest first."""
        return sorted((each for each in self.instructions if each.inputs == inputs), key=lambda each: -each.k)


@functools.cache
def cores_of(chip: str, wave_size: int) -> Cores | None:
    """With only the instructions that this chip has."""
    for cores in msgspec.convert(shipped.table("data/matrix-cores")["cores"], list[Cores]):
        if chip in chips_named(cores.chips) and cores.wave_size == wave_size:
            own = tuple(each for each in cores.instructions if chip in chips_named(each.chips or cores.chips))
            return msgspec.structs.replace(cores, instructions=own)
    return None
