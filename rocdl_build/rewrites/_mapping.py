"""Reads the GPU mapping of an scf.forall or scf.parallel, and unfolds such a loop into one scf.for for each axis."""

from __future__ import annotations

import functools
import re

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

LOOPS = ("scf.forall", "scf.parallel")
# What runs an iteration, from the largest to the smallest.
BLOCK, WAVE, THREAD, LANE = LEVELS = ("block", "wave", "thread", "lane")
LINEAR = "linear"
# The attribute in which an unfolded loop has its axis.
AXIS = "mapped_axis"
_LEVEL_OF = {"block": BLOCK, "warpgroup": WAVE, "warp": WAVE, "thread": THREAD, "lane": LANE}
_ENTRY = re.compile(r"#gpu\.(?:loop_dim_map<processor = )?(block|warpgroup|warp|thread|lane)[<_](x|y|z|linear_dim_\d)")


class Axis(msgspec.Struct, frozen=True):
    level: str
    # "x", "y", "z" or LINEAR.
    direction: str


class Range(msgspec.Struct, frozen=True):
    start: Value
    count: Value
    step: Value


def _entries(op: Op) -> list[str]:
    is_mapped = op.name in LOOPS and "mapping" in op.attributes
    return [str(entry) for entry in ir.ArrayAttr(op.attributes["mapping"])] if is_mapped else []


def axes_of(op: Op) -> dict[Axis, list[int]]:
    """The dimensions of the loop that each axis takes. Both go from the slowest to the fastest."""
    entries = [entry for entry in _entries(op) if not entry.startswith("#gpu.mask")]
    found = [(match, dimension) for dimension, entry in enumerate(entries) if (match := _ENTRY.match(entry))]
    axes: dict[Axis, list[int]] = {}
    for level in LEVELS:
        own = sorted(((match[2], dimension) for match, dimension in found if _LEVEL_OF[match[1]] == level))
        for direction, dimension in reversed(own):
            has_directions = level in (BLOCK, THREAD) and direction in "xyz"
            axes.setdefault(Axis(level, direction if has_directions else LINEAR), []).append(dimension)
    return axes


def mapped_loops(root: Op) -> list[Op]:
    return [op for op in ops.find(root, *LOOPS) if axes_of(op)]


def has_own_placing(op: Op) -> bool:
    """Whether the mapping says who runs which iteration in a way that is not followed: a mask, a map or warp groups."""
    return any(re.search(r"#gpu\.(mask|warpgroup)|map = (?!\(d0\) -> \(d0\))", entry) for entry in _entries(op))


def _bounds(op: Op) -> list[tuple[Value | int, Value | int, Value | int]]:
    """The start, end and step of each dimension."""
    operands = iter(ops.operands(op))
    if op.name == "scf.parallel":
        rank = len(ops.body(op).arguments)
        starts, ends, steps = ([next(operands) for _ in range(rank)] for _ in range(3))
        return list(zip(starts, ends, steps, strict=True))
    dynamic = ir.ShapedType.get_dynamic_size()
    lists = [
        [next(operands) if size == dynamic else size for size in ops.integer_array(op, name)]
        for name in ("staticLowerBound", "staticUpperBound", "staticStep")
    ]
    return list(zip(lists[0], lists[1], lists[2], strict=True))


def fixed_count(op: Op, dimension: int) -> int | None:
    start, end, step = (item if isinstance(item, int) else b.constant_of(item) for item in _bounds(op)[dimension])
    return None if start is None or end is None or not step else len(range(start, end, step))


def range_of(op: Op, dimension: int) -> Range:
    """Builds it at the insertion point."""
    start, end, step = (
        b.constant(item, b.index()) if isinstance(item, int) else item for item in _bounds(op)[dimension]
    )
    if (count := fixed_count(op, dimension)) is not None:
        return Range(start, b.constant(count, b.index()), step)
    # Without a sign, since it can need all the bits of a narrow index.
    length = b.arith("subi", b.arith("maxsi", end, start), start)
    return Range(start, b.arith("ceildivui", length, step), step)


def product(counts: list[Value]) -> Value:
    return functools.reduce(_times, counts)


def _times(left: Value, right: Value) -> Value:
    first, second = b.constant_of(left), b.constant_of(right)
    return b.arith("muli", left, right) if first is None or second is None else b.constant(first * second, b.index())


def unfold(op: Op) -> list[Op]:
    """Replaces a loop without results by scf.for loops that count from 0, and gives those, outermost first."""
    axes, body = axes_of(op), ops.body(op)
    mapped = [dimension for dimensions in axes.values() for dimension in dimensions]
    sequential = [[dimension] for dimension in range(len(body.arguments)) if dimension not in mapped]
    loops, following = [], op
    with b.before(op):
        ranges = [range_of(op, dimension) for dimension in range(len(body.arguments))]
    for dimensions in (*axes.values(), *sequential):
        with b.before(following):
            count = product([ranges[dimension].count for dimension in dimensions])
            b.counted_loop(b.constant(0, b.index()), count, [], lambda _: [])
        loops.append(b.previous(following))
        following = ops.children(loops[-1])[-1]
        with b.before(following):
            rest: Value = ops.body(loops[-1]).arguments[0]
            for dimension in reversed(dimensions):
                own, position = ranges[dimension], rest
                if dimension != dimensions[0]:
                    position, rest = b.arith("remui", rest, own.count), b.arith("divui", rest, own.count)
                index = b.arith("addi", own.start, b.arith("muli", position, own.step))
                body.arguments[dimension].replace_all_uses_with(index)
    for member in ops.children(op)[:-1]:
        member.move_before(following)
    op.erase()
    for loop, axis in zip(loops, axes, strict=False):
        loop.attributes[AXIS] = ir.StringAttr.get(f"{axis.level} {axis.direction}")
    return loops


def axis_of(op: Op) -> Axis | None:
    """Of a loop that `unfold` has made."""
    return Axis(*ops.attribute(op, AXIS).split()) if AXIS in op.attributes else None
