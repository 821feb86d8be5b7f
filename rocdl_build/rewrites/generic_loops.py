"""Makes parallel loops of each linalg.generic of the host. Unlike MLIR's pass, it keeps a reduction parallel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _flow, _host, _parallel
from rocdl_build.rewrites._associative import Associative, as_associative
from rocdl_build.rewrites._generic import Fill, Generic
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value
from rocdl_build.worker.warning import warn

# The index of each loop, by its number.
_Point = Mapping[int, Value]
_SERIAL_REDUCTION = (
    "each result of this reduction is made serially, by one thread that rounds as the body does; "
    "threads can share only a sum, product, minimum, maximum or bitwise op of plain numbers"
)


class GenericLoops(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("linalg.generic",)

    def apply(self, top: Op) -> None:
        waiting = [op for op in _host.find(top, "linalg.generic") if not ops.results(op)]
        # Backwards, so that a fill is still one when the reduction after it looks for it.
        while waiting:
            for fill in _lower(Generic(waiting.pop())):
                waiting.remove(fill)
                fill.erase()


def _lower(generic: Generic) -> list[Op]:
    """Gives the fills that are no longer needed."""
    with b.before(generic.op):
        sizes = [generic.size(loop) for loop in range(len(generic.is_parallel))]
        loops = _Loops(generic, sizes)
        varying = [loop for loop in range(len(sizes)) if generic.fixed_size(loop) != 1]
        origin = {loop: b.constant(0, b.index()) for loop in range(len(sizes)) if loop not in varying}
        shared = [loop for loop in varying if generic.is_parallel[loop]]
        rest = [loop for loop in varying if loop not in shared]
        combiners = _combiners(generic, rest)
        fills = [generic.fill_of(output) for output in range(len(combiners))]
        if rest and shared and not combiners:
            warn(generic.op, _SERIAL_REDUCTION)

        def work(*at: Value) -> b.Values:
            point = origin | dict(zip(shared, at, strict=False))
            return loops.reduce(point, rest, combiners, fills) if combiners else loops.in_order(point, rest)

        _parallel.build([sizes[loop] for loop in shared] or [b.constant(1, b.index())], work)
    generic.op.erase()
    return [fill.op for fill in fills if fill]


def _combiners(generic: Generic, summed: Sequence[int]) -> list[Associative]:
    """One for each output, if each only gathers terms that do not depend on it. Else none."""
    written = [index for each in generic.maps[len(generic.inputs) :] for index in each.results]
    if not summed or any(_mentions(index, loop) for index in written for loop in summed):
        return []
    if _parallel.accesses_in(*ops.children(generic.op)).writes:
        return []
    found = []
    for total, result in zip(generic.arguments[len(generic.inputs) :], generic.yielded, strict=True):
        op = b.producer(result)
        combiner = as_associative(op)
        if combiner is None or _flow.users(total) != [op] or len(_flow.users(result)) != 1:
            return []
        found.append(combiner)
    return found


class _Loops(msgspec.Struct, frozen=True):
    generic: Generic
    sizes: list[Value]

    def in_order(self, point: _Point, rest: Sequence[int]) -> b.Values:
        if not rest:
            for output, value in enumerate(self._body(point, {})):
                self._store(value, output, point)
            return []
        first = b.constant(0, b.index())
        return b.counted_loop(
            first, self.sizes[rest[0]], [], lambda at: self.in_order({**point, rest[0]: at}, rest[1:])
        )

    def reduce(
        self, point: _Point, rest: Sequence[int], combiners: Sequence[Associative], fills: Sequence[Fill | None]
    ) -> b.Values:
        outputs = range(len(self.generic.inputs), len(self.generic.arguments))
        neutrals = {place: combiner.neutral() for place, combiner in zip(outputs, combiners, strict=True)}
        wider = [combiner.widened() for combiner in combiners]

        def terms(*at: Value) -> b.Values:
            """Each is combined with the neutral value, which folds away."""
            results = self._body({**point, **dict(zip(rest, at, strict=True))}, neutrals)
            return [_converted(result, wide.element) for result, wide in zip(results, wider, strict=True)]

        ends, starts = [self.sizes[each] for each in rest], [wide.neutral() for wide in wider]
        loop = _parallel.build(ends, terms, starts, [wide.combine for wide in wider])
        for output, (total, wide, fill) in enumerate(zip(ops.results(loop), wider, fills, strict=True)):
            before = fill.value if fill else self._load(outputs[output], point)
            after = wide.combine(_converted(before, wide.element), total)
            self._store(_converted(after, before.type), output, point)
        return []

    def _body(self, point: _Point, given: Mapping[int, Value]) -> b.Values:
        """A copy of it, which loads each operand that is used and not given."""
        arguments = [
            given[place] if place in given else self._load(place, point) if list(argument.uses) else argument
            for place, argument in enumerate(self.generic.arguments)
        ]
        return self.generic.copy_body(arguments, point)

    def _load(self, place: int, point: _Point) -> Value:
        operand = ops.operands(self.generic.op)[place]
        if not isinstance(operand.type, ir.MemRefType):
            return operand
        return b.load(operand, *self._indices(place, point))

    def _store(self, value: Value, output: int, point: _Point) -> None:
        indices = self._indices(len(self.generic.inputs) + output, point)
        b.create("memref.store", [], [value, self.generic.outputs[output], *indices])

    def _indices(self, place: int, point: _Point) -> list[Value]:
        indices = []
        for expression, loop in zip(self.generic.maps[place].results, self.generic.axes[place], strict=True):
            if loop is not None:
                indices.append(point[loop])
                continue
            single = ir.AffineMap.get(len(self.sizes), 0, [expression])
            used = [loop for loop in range(len(self.sizes)) if _mentions(expression, loop)]
            operands = [point[loop] if loop in used else b.constant(0, b.index()) for loop in range(len(self.sizes))]
            indices.append(b.value("affine.apply", b.index(), *operands, map=ir.AffineMapAttr.get(single)))
        return indices


def _mentions(expression: ir.AffineExpr, loop: int) -> bool:
    if isinstance(expression, ir.AffineBinaryExpr):
        return _mentions(expression.lhs, loop) or _mentions(expression.rhs, loop)
    return isinstance(expression, ir.AffineDimExpr) and expression.position == loop


def _converted(number: Value, kind: ops.Type) -> Value:
    if number.type == kind:
        return number
    return b.value("arith.extf" if b.bit_width(kind) > b.bit_width(number.type) else "arith.truncf", kind, number)
