"""How many waves of a kernel a SIMD can hold at once, and what keeps it from holding more."""

import functools
from typing import Any, NamedTuple

import msgspec

from rocdl_build.spec import shipped
from rocdl_build.spec.chip_ops import chips_named
from rocdl_build.spec.chips import Chip


class _Simd(msgspec.Struct, frozen=True, rename="kebab"):
    """`data/occupancy.toml` explains the fields."""

    waves: int
    vgprs: int
    vgpr_step: int
    vgpr_unit: int
    sgpr_waves: tuple[tuple[int, int], ...]
    simds: int
    lds_step: int
    barriers: int
    paired: bool


class Needs(NamedTuple):
    wave_size: int
    # In the descriptor's units. They can be more than the code uses, since that is how LLVM caps the waves.
    vgpr_units: int
    sgprs: int
    lds: int
    smallest_block: int
    largest_block: int
    asks_for_pair: bool


class Occupancy(NamedTuple):
    waves: int
    # "chip" if it has all that the chip holds; or else "vgprs", "sgprs", "lds" or "block".
    limit: str


def occupancy_of(needs: Needs, chip: Chip) -> Occupancy:
    simd = _simd_of(chip)
    steps = _ceiling(needs.vgpr_units * simd.vgpr_unit, simd.vgpr_step)
    bounds = {
        "chip": simd.waves,
        "block": _by_blocks(needs._replace(lds=0), simd, chip),
        "lds": _by_blocks(needs, simd, chip),
        "vgprs": max(simd.vgprs // (steps * simd.vgpr_step), 1),
        "sgprs": min((waves for above, waves in simd.sgpr_waves if needs.sgprs > above), default=simd.waves),
    }
    limit = min(bounds, key=bounds.__getitem__)
    return Occupancy(bounds[limit], limit)


def _by_blocks(needs: Needs, simd: _Simd, chip: Chip) -> int:
    """A block stays whole in one unit. Of the sizes that the kernel allows, this takes the best."""
    units = 2 if simd.paired and needs.asks_for_pair else 1
    slots = simd.waves * simd.simds * units
    by_lds = chip.lds_bytes * units // max(_ceiling(needs.lds, simd.lds_step) * simd.lds_step, 1)

    def resident(waves_in_block: int) -> int:
        by_barriers = simd.barriers * units if waves_in_block > 1 else slots
        return waves_in_block * min(slots // waves_in_block, by_barriers, by_lds)

    fewest, most = (_ceiling(threads, needs.wave_size) for threads in (needs.smallest_block, needs.largest_block))
    return max(_ceiling(max(map(resident, range(fewest, most + 1))), simd.simds * units), 1)


def _ceiling(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


@functools.cache
def _simd_of(chip: Chip) -> _Simd:
    facts: dict[str, Any] = {}
    for entry in shipped.table("data/occupancy")["simd"]:
        if chip.name in chips_named(tuple(entry["chips"])):
            facts |= entry
    return msgspec.convert(facts, _Simd)
