"""Takes vectors apart, and lays them out along other dimensions."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


def shape_of(vector: Value) -> list[int]:
    return ir.VectorType(vector.type).shape


def part(vector: Value, *position: int) -> Value:
    """A row or, with an index for each dimension, an element."""
    rest, element = shape_of(vector)[len(position) :], b.element_type(vector.type)
    kind = ir.VectorType.get(rest, element) if rest else element
    return b.value("vector.extract", kind, vector, static_position=ir.DenseI64ArrayAttr.get(list(position)))


def with_part(vector: Value, item: Value, *position: int) -> Value:
    at = ir.DenseI64ArrayAttr.get(list(position))
    return b.value("vector.insert", vector.type, item, vector, static_position=at)


def reshaped(vector: Value, shape: Sequence[int]) -> Value:
    return b.value("vector.shape_cast", ir.VectorType.get(list(shape), b.element_type(vector.type)), vector)


def laid_out(vector: Value, dimensions: Sequence[int], sizes: dict[int, int]) -> Value:
    """The vector, whose dimensions have these numbers, with those of `sizes` in their order. New ones repeat it."""
    element = b.element_type(vector.type)
    order = [*(number for number in sizes if number not in dimensions), *dimensions]
    wide = b.value("vector.broadcast", ir.VectorType.get([sizes[number] for number in order], element), vector)
    permutation = ir.DenseI64ArrayAttr.get([order.index(number) for number in sizes])
    return b.value("vector.transpose", ir.VectorType.get(list(sizes.values()), element), wide, permutation=permutation)


def dimensions_of(attribute: ir.Attribute) -> list[int | None]:
    """The dimension that each result of an affine map names, or None for a constant."""
    results = ir.AffineMapAttr(attribute).value.results
    return [each.position if isinstance(each, ir.AffineDimExpr) else None for each in results]


def mask_around(op: Op) -> Op | None:
    """The vector.mask that holds the op."""
    holder: Op | None = op.parent
    return holder if holder is not None and holder.name == "vector.mask" else None
