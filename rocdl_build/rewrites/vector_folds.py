"""Reductions and contractions that upstream refuses or gets wrong, as one combining op for each slice."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _vectors
from rocdl_build.rewrites._bits import splat
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites.contract_operands import widen
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value

# What a masked reduction with no accumulator starts from.
_FLOAT_STARTS = {"add": -0.0, "mul": 1.0, "minimumf": math.inf, "maximumf": -math.inf}
_INTEGER_STARTS = {"mul": 1, "and": -1, "minui": -1}


class VectorFolds(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("vector.reduction", "vector.multi_reduction", "vector.contract")

    def apply(self, top: Op) -> None:
        for op in ops.find(top, *self.triggers()):
            holder = _vectors.mask_around(op)
            if holder is None and _upstream_is_right(op):
                continue
            outermost = op if holder is None else holder
            mask = None if holder is None else ops.operands(holder)[0]
            with b.before(outermost):
                b.replace(outermost, _contracted(op, mask) if op.name == "vector.contract" else _reduced(op, mask))


def _kind(op: Op) -> str:
    return b.enum_of(op, "kind") if "kind" in op.attributes else "add"


def _upstream_is_right(op: Op) -> bool:
    if op.name == "vector.contract":
        return _kind(op) == "add"
    return op.name == "vector.reduction" or bool(ops.integer_array(op, "reduction_dims"))


def _reduced(op: Op, mask: Value | None) -> Value:
    source, *given = ops.operands(op)
    sizes = dict(enumerate(_vectors.shape_of(source)))
    reduced = list(sizes) if op.name == "vector.reduction" else ops.integer_array(op, "reduction_dims")
    start = given[0] if given else _neutral(_kind(op), ops.result(op).type)
    return _folded(_kind(op), start, source, mask, [number for number in sizes if number not in reduced])


def _contracted(op: Op, mask: Value | None) -> Value:
    widen(op)
    *factors, start = ops.operands(op)
    maps = [_vectors.dimensions_of(each) for each in ir.ArrayAttr(op.attributes["indexing_maps"])]
    *read, kept = ([number for number in each if number is not None] for each in maps)
    sizes: dict[int, int] = {}
    for factor, dimensions in zip(factors, read, strict=True):
        sizes.update(zip(dimensions, _vectors.shape_of(factor), strict=True))
    sizes = dict(sorted(sizes.items()))
    left, right = (_vectors.laid_out(*each, sizes) for each in zip(factors, read, strict=True))
    return _folded(_kind(op), start, _combined("mul", left, right), mask, kept)


def _folded(kind: str, total: Value, source: Value, mask: Value | None, kept: Sequence[int]) -> Value:
    """`kept` are the dimensions of `source` that the result has, in its order."""
    slices = _slices(source, kept)
    chosen = None if mask is None else _slices(mask, kept)
    for number in range(_vectors.shape_of(slices)[0]):
        item = _vectors.part(slices, number)
        if item.type != total.type:
            item = b.value("vector.broadcast", total.type, item)  # a vector with no dimensions
        combined = _combined(kind, total, item)
        total = combined if chosen is None else b.select(_vectors.part(chosen, number), combined, total)
    return total


def _slices(vector: Value, kept: Sequence[int]) -> Value:
    """With all of the other dimensions as one, in front."""
    shape = _vectors.shape_of(vector)
    reduced = [number for number in range(len(shape)) if number not in kept]
    ordered = _vectors.laid_out(vector, range(len(shape)), {number: shape[number] for number in (*reduced, *kept)})
    return _vectors.reshaped(ordered, [math.prod(shape[number] for number in reduced), *(shape[each] for each in kept)])


def _combined(kind: str, left: Value, right: Value) -> Value:
    is_float = isinstance(b.element_type(left.type), ir.FloatType)
    suffix = ("f" if is_float else "i") if kind in ("add", "mul", "and", "or", "xor") else ""
    return b.arith(kind + suffix, left, right)


def _neutral(kind: str, element: Type) -> Value:
    if isinstance(element, ir.FloatType):
        return splat(ir.FloatAttr.get(element, _FLOAT_STARTS.get(kind, math.nan)), element)
    if kind not in ("minsi", "maxsi"):
        return b.constant(_INTEGER_STARTS.get(kind, 0), element)
    # Worked out, since an index has no fixed width.
    ones = b.constant(-1, element)
    largest = b.arith("shrui", ones, 1)
    return largest if kind == "minsi" else b.arith("xori", largest, ones)
