"""Values that cross between the lanes of a wave. A lane that is not active gives garbage."""

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim import values
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.threads import Threads
from rocdl_build.runtime.sim.types import Type
from rocdl_build.runtime.sim.values import Value, wrapped

HALF = 32


def from_lanes(threads: Threads, value: Array, kind: Type, lanes: Array) -> Value:
    """Each thread gets the value of a lane of its wave."""
    sources = np.arange(threads.count) - threads.lane + lanes.astype(np.int64)
    return values.merged(
        threads.active.mask[sources], values.spread(value, threads.count)[sources], values.garbage(kind)
    )


def first_active_lane(threads: Threads) -> Array:
    return np.repeat(threads.by_wave(threads.active.mask).argmax(axis=1), threads.wave)


@models("rocdl.ballot")
def ballot(threads: Threads, op: Instruction, condition: Array) -> Array:
    votes = threads.by_wave(threads.active.mask & (condition != 0))
    masks = np.packbits(votes, axis=1, bitorder="little").view(f"u{threads.wave // 8}")
    return wrapped(np.repeat(masks, threads.wave), op.type)


@models("rocdl.readfirstlane")
def read_first_lane(threads: Threads, op: Instruction, value: Array) -> Value:
    return from_lanes(threads, value, op.type, first_active_lane(threads))


@models("rocdl.readlane")
def read_lane(threads: Threads, op: Instruction, value: Array, lane: Array) -> Value:
    """The instruction takes one lane for the whole wave. The back end uses the first active lane's choice."""
    chosen = from_lanes(threads, lane, op.types[1], first_active_lane(threads))
    return from_lanes(threads, value, op.type, chosen % threads.wave)


@models("rocdl.ds_bpermute")
def gather(threads: Threads, op: Instruction, address: Array, value: Array) -> Value:
    reach = threads.wave if "wide-bpermute" in threads.chip.has else HALF
    return from_lanes(threads, value, op.type, threads.lane // reach * reach + (address >> 2) % reach)


@models("rocdl.ds_swizzle")
def swizzle(threads: Threads, op: Instruction, value: Array, pattern: Array) -> Value:
    bits, lane = int(pattern[0]) & 0xFFFF, threads.lane
    if bits >= 0xC000:
        raise NotModelled("the rotate and FFT modes of ds_swizzle")
    if bits & 0x8000:
        # Two bits for each lane of a quad.
        return from_lanes(threads, value, op.type, lane & ~3 | bits >> 2 * (lane & 3) & 3)
    keep, force, flip = bits & 31, bits >> 5 & 31, bits >> 10 & 31
    return from_lanes(threads, value, op.type, lane & HALF | (lane & keep | force) ^ flip)


@models("llvm.amdgcn.permlane64*")
def other_half(threads: Threads, op: Instruction, value: Array) -> Value:
    return from_lanes(threads, value, op.type, (threads.lane ^ HALF) % threads.wave)


@models("rocdl.permlane16.swap", "rocdl.permlane32.swap")
def swap_rows(threads: Threads, op: Instruction, first: Array, second: Array) -> Value:
    """The odd rows of the first change places with the even rows of the second."""
    row, kind = 16 if "16" in op.name else HALF, op.types[0]
    is_odd, partner = threads.lane & row != 0, threads.lane ^ row
    return (
        values.merged(is_odd, from_lanes(threads, second, kind, partner), first),
        values.merged(is_odd, second, from_lanes(threads, first, kind, partner)),
    )
