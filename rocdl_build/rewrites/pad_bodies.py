"""Keeps the body of a tensor.pad to the padding, and refuses a pad that would cut.

MLIR runs the body for every element of the result, and drops a pad that leaves the size as it was.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value


class PadBodies(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("tensor.pad",)

    def apply(self, top: Op) -> None:
        for pad in ops.find(top, "tensor.pad"):
            fixed = [*ops.integer_array(pad, "static_low"), *ops.integer_array(pad, "static_high")]
            widths: list[int | None] = [each for each in fixed if not ir.ShapedType.is_dynamic_size(each)]
            widths += map(b.constant_of, ops.operands(pad)[1:])
            if any(width is not None and width < 0 for width in widths):
                raise Refusal(pad, "a pad cannot be negative; cut the tensor with tensor.extract_slice first")
            if any(op.name != "arith.constant" for op in ops.children(pad)[:-1]):
                _keep_to_padding(pad)


def _keep_to_padding(pad: Op) -> None:
    source, *members, end = ops.operands(pad)[0], *ops.children(pad)
    element = ops.operands(end)[0]
    with b.before(pad):
        lows = b.mixed_indices(ops.integer_array(pad, "static_low"), ops.operands(pad)[1:])
        sizes = [b.value("tensor.dim", b.index(), source, b.constant(axis, b.index())) for axis in range(len(lows))]
    with b.before(end):
        indices = [b.arith("subi", index, low) for index, low in zip(ops.body(pad).arguments, lows, strict=True)]
        is_inside = b.constant(1, b.integer(1))
        for index, size in zip(indices, sizes, strict=True):
            is_inside = b.arith("andi", is_inside, b.compare("ult", index, size))

        def own_element() -> list[Value]:
            return [b.value("tensor.extract", element.type, source, *indices)]

        (end.operands[0],) = b.branch(is_inside, [element.type], own_element, lambda: [element])
    end_of_padding = ops.children(b.previous(end))[-1]
    for member in members:
        member.move_before(end_of_padding)
