"""Which iterations of a mapped scf.for a thread runs: it starts at its own number, and steps by how many there are."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _lanes
from rocdl_build.rewrites._mapping import BLOCK, LINEAR, THREAD, WAVE, Axis
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op, Value

# Loops that lie directly inside one another, each with its axis, all of one level.
Nest = Sequence[tuple[Op, Axis]]


def spread(nest: Nest) -> None:
    if fits_exactly(nest):
        for loop, axis in nest:
            with b.before(loop):
                ops.body(loop).arguments[0].replace_all_uses_with(_number_and_count(loop, axis)[0])
            for member in ops.children(loop)[:-1]:
                member.move_before(loop)
            loop.erase()
        return
    for loop, axis in nest:
        with b.before(loop):
            number, count = _number_and_count(loop, axis)
            for idle in _unused(nest) if loop == nest[0][0] else []:
                is_first = b.compare("eq", _number_and_count(loop, idle)[0], 0)
                number = b.select(is_first, number, ops.operands(loop)[1])
        loop.operands[0], loop.operands[2] = number, count


def fits_exactly(nest: Nest) -> bool:
    """Whether the block is known to have one thread for each iteration."""
    outermost, first = nest[0]
    block = _lanes.known_block(outermost)
    if first.level != THREAD or block is None:
        return False
    counts = {axis.direction: b.constant_of(ops.operands(loop)[1]) for loop, axis in nest}
    if first.direction == LINEAR:
        return counts[LINEAR] == math.prod(block)
    return [counts.get(direction, 1) for direction in "xyz"] == block


def _unused(nest: Nest) -> list[Axis]:
    """Along these, only the first thread or block works."""
    used = [axis for _, axis in nest]
    if used[0].direction == LINEAR:
        return []
    return [axis for direction in "xyz" if (axis := Axis(used[0].level, direction)) not in used]


def _number_and_count(op: Op, axis: Axis) -> tuple[Value, Value]:
    if axis.direction != LINEAR:
        position = "xyz".index(axis.direction)
        if axis.level == BLOCK:
            return _lanes.along("gpu.block_id", position), _lanes.along("gpu.grid_dim", position)
        return _lanes.along("gpu.thread_id", position), _lanes.extent(op, position)
    if axis.level == BLOCK:
        number, count = b.constant(0, b.index()), b.constant(1, b.index())
        for direction in "zyx":
            own, extent = _number_and_count(op, Axis(BLOCK, direction))
            number, count = b.arith("addi", b.arith("muli", number, extent), own), b.arith("muli", count, extent)
        return number, count
    if axis.level == THREAD:
        return _lanes.thread_index(op), _lanes.thread_count(op)
    wave, size = b.value("gpu.subgroup_id", b.index()), b.value("gpu.subgroup_size", b.index())
    if axis.level == WAVE:
        return wave, b.value("gpu.num_subgroups", b.index())
    # A block's last wave can have fewer lanes.
    left = b.arith("subi", _lanes.thread_count(op), b.arith("muli", wave, size))
    return b.value("gpu.lane_id", b.index()), b.arith("minui", left, size)


def keep_to_first_block(loop: Op) -> None:
    with b.before(loop):
        is_first = b.compare("eq", _number_and_count(loop, Axis(BLOCK, LINEAR))[0], 0)
        loop.operands[0] = b.select(is_first, *ops.operands(loop)[:2])
