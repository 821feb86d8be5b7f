"""A vector.mask around a gather or a transfer. Upstream drops the op's own mask, and lowers no pass-through."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _vectors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


class MaskedReads(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("vector.mask",)

    def apply(self, top: Op) -> None:
        for op in ops.find(top, "vector.gather", "vector.transfer_read"):
            if (holder := _vectors.mask_around(op)) is None:
                continue
            mask, *pass_through = ops.operands(holder)
            with b.before(holder):
                if op.name == "vector.gather":
                    b.replace(holder, _gathered(op, mask))
                elif pass_through:
                    read = _masked_again(op, holder, mask)
                    b.replace(holder, b.select(_shaped_as_result(op, mask), read, *pass_through))


def _gathered(op: Op, mask: Value) -> Value:
    *place, own_mask, other = ops.operands(op)
    both = b.arith("andi", mask, own_mask)
    return b.value(op.name, other.type, *place, both, other, **ops.attributes(op))


def _masked_again(op: Op, holder: Op, mask: Value) -> Value:
    """In a vector.mask with no pass-through."""
    new = ir.Operation.create("vector.mask", [ops.result(op).type], [mask], regions=1)
    b.add_block(new, 0, [])
    for member in ops.children(holder):
        ops.adopt(new, member)
    return ops.result(new)


def _shaped_as_result(op: Op, mask: Value) -> Value:
    """A transfer's mask has the buffer's order of dimensions, and lacks those that repeat."""
    read = _vectors.dimensions_of(op.attributes["permutation_map"])
    numbers = [-1 - place if number is None else number for place, number in enumerate(read)]
    sizes = dict(zip(numbers, _vectors.shape_of(ops.result(op)), strict=True))
    own = sorted(number for number in numbers if number >= 0)
    return _vectors.laid_out(_vectors.reshaped(mask, [sizes[number] for number in own]), own, sizes)
