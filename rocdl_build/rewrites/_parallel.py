"""Builds scf.parallel loops, and reads a nest of them as one flat range of iterations."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import msgspec

from rocdl_build.rewrites import _accesses, _effects, _mapping
from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

Combine = Callable[[Value, Value], Value]
# A buffer counts, since the iterations of a loop after it share it.
_WORK = ("scf.parallel", "memref.alloc", "memref.alloca")


def build(
    ends: Sequence[Value],
    step: Callable[..., b.Values],
    initial: b.Values = (),
    combines: Sequence[Combine] = (),
    starts: Sequence[Value] = (),
) -> Op:
    """`step` gets the indices, and gives the values to reduce."""
    zero, one, rank = b.constant(0, b.index()), b.constant(1, b.index()), len(ends)
    operands = [*(starts or [zero] * rank), *ends, *[one] * rank, *initial]
    groups: dict[str, ir.Attribute] = {
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([rank, rank, rank, len(initial)])
    }
    loop = ir.Operation.create("scf.parallel", [each.type for each in initial], operands, groups, regions=1)
    block = b.add_block(loop, 0, [b.index()] * rank)
    with ir.InsertionPoint(block):
        end = ir.Operation.create("scf.reduce", [], list(step(*block.arguments)), regions=len(initial))
    for position, (combine, value) in enumerate(zip(combines, initial, strict=True)):
        pair = b.add_block(end, position, [value.type] * 2)
        with ir.InsertionPoint(pair):
            b.create("scf.reduce.return", [], [combine(*pair.arguments)])
    return loop


def reduce_op(loop: Op) -> Op:
    return ops.children(loop)[-1]


def initial_values(loop: Op) -> list[Value]:
    return ops.operands(loop)[3 * len(ops.body(loop).arguments) :]


def combining(loop: Op, position: int) -> Combine:
    """Builds a copy of one of the loop's combining regions, each time that it is called."""

    def combine(left: Value, right: Value) -> Value:
        block = ops.regions(reduce_op(loop))[position].blocks[0]
        return b.copy_block(block, [left, right])[0]

    return combine


def accesses_in(*some: Op) -> _accesses.Accesses:
    top = ops.enclosing(some[0], "builtin.module")
    return _accesses.accesses_of(member for op in some for member in _effects.with_callees(op, top))


def touches_memory(op: Op) -> bool:
    return accesses_in(op) != _accesses.Accesses()


class Nest(msgspec.Struct, frozen=True):
    """A loop, and those in it that are all that it does. Only the outermost can have results."""

    loops: list[Op]

    @classmethod
    def of(cls, outer: Op) -> Nest:
        loops = [outer]
        while not ops.results(outer) and (inner := _only_work(loops[-1], outer)) is not None:
            loops.append(inner)
        return cls(loops)

    @property
    def members(self) -> list[Op]:
        """What the innermost loop does."""
        return ops.children(self.loops[-1])[:-1]

    @property
    def dimensions(self) -> list[tuple[Op, int]]:
        return [(loop, number) for loop in self.loops for number in range(len(ops.body(loop).arguments))]

    @property
    def indices(self) -> list[Value]:
        """Those that take more than one value."""
        return [_index(each) for each in self.dimensions if _mapping.fixed_count(*each) != 1]

    @property
    def fixed_count(self) -> int | None:
        counts = [_mapping.fixed_count(*each) for each in self.dimensions]
        return None if None in counts else math.prod(count or 0 for count in counts)

    def count(self) -> Value:
        """Builds it at the insertion point."""
        return _mapping.product([_mapping.range_of(*each).count for each in self.dimensions])

    def unwrap(self, iteration: Value) -> list[Op]:
        """Moves the body to the insertion point, as the one for this iteration, and gives the moved `members`.

        Iterations are numbered so that neighbours touch neighbouring memory. The caller erases the empty loop.
        """
        accesses = [op for op in ops.walk(self.loops[-1]) if fastest_index(op) is not None]
        last_first = self.dimensions[::-1]
        fastest_first = sorted(last_first, key=lambda each: _pace(_index(each), accesses))
        varying = [each for each in fastest_first if _index(each) in self.indices]
        members, rest, positions = self.members, iteration, []
        for dimension in fastest_first:
            own, position = _mapping.range_of(*dimension), rest
            if dimension not in varying:
                position = b.constant(0, b.index())
            elif dimension != varying[-1]:
                position, rest = b.arith("remui", rest, own.count), b.arith("divui", rest, own.count)
            positions.append(b.arith("addi", own.start, b.arith("muli", position, own.step)))
        for dimension, position in zip(fastest_first, positions, strict=True):
            _index(dimension).replace_all_uses_with(position)
        for inner in reversed(self.loops[1:]):
            for member in ops.children(inner)[:-1]:
                member.move_before(inner)
            inner.erase()
        for member in ops.children(self.loops[0])[:-1]:
            ir.InsertionPoint.current.insert(member.detach_from_parent())
        return members


def _index(dimension: tuple[Op, int]) -> Value:
    loop, number = dimension
    index: Value = ops.body(loop).arguments[number]
    return index


def _only_work(loop: Op, outer: Op) -> Op | None:
    working = [op for op in ops.children(loop)[:-1] if op.name in _WORK or touches_memory(op)]
    if len(working) != 1 or working[0].name != "scf.parallel" or ops.results(working[0]):
        return None
    inner = working[0]
    return inner if all(hoisted(bound, outer) for bound in ops.operands(inner)) else None


def hoisted(value: Value, outer: Op) -> bool:
    """Moves what computes a value ahead of the loop, if that is the same in each iteration and cannot fail."""
    op = b.producer(value)
    if op is None:
        return not ops.is_inside(ir.BlockArgument(value).owner.owner.operation, outer)
    if not ops.is_inside(op, outer):
        return True
    if not _effects.is_in(op, "harmless") or not all(hoisted(each, outer) for each in ops.operands(op)):
        return False
    op.move_before(outer)
    return True


def _indices_by_pace(op: Op) -> list[Value]:
    """The indices of a load or store, from the one that moves fastest through memory. Axes of one element have none."""
    buffers = _accesses.memrefs(ops.operands(op))
    if not _effects.is_in(op, "memory.reads", "memory.writes") or len(buffers) != 1:
        return []
    kind, after = ir.MemRefType(buffers[0].type), ops.operands(op).index(buffers[0]) + 1
    indices = ops.operands(op)[after : after + kind.rank]
    strides = kind.layout.strides if isinstance(kind.layout, ir.StridedLayoutAttr) else [0] * kind.rank
    axes = sorted(range(len(indices)), key=lambda axis: (strides[axis] != 1, -axis))
    return [indices[axis] for axis in axes if kind.shape[axis] != 1]


def fastest_index(op: Op) -> Value | None:
    return next(iter(_indices_by_pace(op)), None)


def derived_from(indices: Sequence[Value]) -> set[Value]:
    found = list(indices)
    for value in found:
        found += [each for use in value.uses for each in ops.results(use.owner.operation) if each not in found]
    return set(found)


def _pace(index: Value, accesses: Sequence[Op]) -> tuple[float, float]:
    """Least for the index that moves fastest through what is written, or else through what is read."""
    derived = derived_from([index])
    paces: dict[bool, list[int]] = {True: [], False: []}
    for op in accesses:
        used = [pace for pace, each in enumerate(_indices_by_pace(op)) if each in derived]
        paces[_effects.is_in(op, "memory.writes")] += used
    return min(paces[True], default=math.inf), min(paces[False], default=math.inf)
