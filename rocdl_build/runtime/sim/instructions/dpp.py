"""DPP and the permutations of rows of 16 lanes. Unlike those in `lanes`, they define what an inactive lane gives."""

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim import values
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.instructions.lanes import first_active_lane, from_lanes
from rocdl_build.runtime.sim.threads import Threads
from rocdl_build.runtime.sim.values import Value

ROW = 16
# In place of a source lane: it would be beyond the row or the wave; AMD's manuals do not say what it is.
_OUTSIDE, _UNDEFINED = -1, -2
# Controls that have a count in their last digit.
_ROW_SHL, _ROW_SHR, _ROW_ROR, _ROW_SHARE, _ROW_XMASK = 0x100, 0x110, 0x120, 0x150, 0x160
_WAVE_SHL, _WAVE_ROL, _WAVE_SHR, _WAVE_ROR = 0x130, 0x134, 0x138, 0x13C
_ROW_MIRROR, _ROW_HALF_MIRROR, _ROW_BCAST15, _ROW_BCAST31 = 0x140, 0x141, 0x142, 0x143


@models("rocdl.update.dpp")
def update(threads: Threads, op: Instruction, old: Array, value: Array) -> Value:
    lane, sources = threads.lane, _sources(threads, op.attributes["dppCtrl"])
    moved = _fetched(threads, op, old, value, sources, bool(op.attributes["boundCtrl"]))
    moved = values.merged(sources == _UNDEFINED, values.garbage(op.type), moved)
    is_enabled = (op.attributes["rowMask"] >> lane // ROW) & (op.attributes["bankMask"] >> lane % ROW // 4) & 1
    return values.merged(is_enabled != 0, moved, old)


def _sources(threads: Threads, control: int) -> Array:
    lane = threads.lane
    if control < _ROW_SHL:
        # Two bits for each lane of a quad.
        return np.asarray(lane & ~3 | control >> 2 * (lane & 3) & 3)
    start, column, count = lane - lane % ROW, lane % ROW, control % ROW
    counted = {
        _ROW_SHL: np.where(column + count < ROW, lane + count, _OUTSIDE),
        _ROW_SHR: np.where(column >= count, lane - count, _OUTSIDE),
        _ROW_ROR: start + (column - count) % ROW,
        _ROW_SHARE: start + count,
        _ROW_XMASK: lane ^ count,
    }
    fixed = {
        _WAVE_SHL: np.where(lane + 1 < threads.wave, lane + 1, _OUTSIDE),
        _WAVE_ROL: (lane + 1) % threads.wave,
        _WAVE_SHR: np.where(lane > 0, lane - 1, _OUTSIDE),
        _WAVE_ROR: (lane - 1) % threads.wave,
        _ROW_MIRROR: lane ^ 15,
        _ROW_HALF_MIRROR: lane ^ 7,
        _ROW_BCAST15: np.where(lane > 15, start - 1, _UNDEFINED),
        _ROW_BCAST31: np.where(lane > 31, 31, _UNDEFINED),
    }
    if control in fixed:
        return fixed[control]
    if control - count in counted:
        return counted[control - count]
    raise NotModelled(f"the DPP control {control:#x}")


@models("rocdl.permlanex16")
def from_other_row(threads: Threads, op: Instruction, old: Array, value: Array, low: Array, high: Array) -> Value:
    """The selectors, four bits for each lane of a row, are scalars: the back end takes the first active lane's."""
    low, high = (from_lanes(threads, each, op.types[2], first_active_lane(threads)) for each in (low, high))
    selectors = np.where(threads.lane % ROW < 8, low, high) >> 4 * (threads.lane % 8)
    return from_row(threads, op, old, value, selectors)


@models("rocdl.permlane16.var", "rocdl.permlanex16.var")
def from_row(threads: Threads, op: Instruction, old: Array, value: Array, selectors: Array) -> Value:
    row = threads.lane // ROW ^ 1 if "x16" in op.name else threads.lane // ROW
    sources = row * ROW + selectors % ROW
    if op.attributes["fi"]:
        # It reads inactive lanes too, whose registers may hold anything.
        return from_lanes(threads, value, op.type, sources)
    return _fetched(threads, op, old, value, sources, bool(op.attributes["boundControl"]))


def _fetched(threads: Threads, op: Instruction, old: Array, value: Array, sources: Array, gives_zero: bool) -> Value:
    """With no source lane, or an inactive one, a thread keeps the old value or gets zero."""
    lanes = sources.clip(0)
    is_valid = (sources >= 0) & threads.active.mask[np.arange(threads.count) - threads.lane + lanes]
    otherwise = values.zero(op.type) if gives_zero else old
    return values.merged(is_valid, from_lanes(threads, value, op.type, lanes), otherwise)
