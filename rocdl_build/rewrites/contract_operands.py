"""Widens the operands of a mixed-precision vector.contract, so that every way of lowering it is exact."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _vectors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class ContractOperands(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("vector.contract",)

    def apply(self, top: Op) -> None:
        for op in ops.find(top, "vector.contract"):
            widen(op)


def widen(op: Op) -> None:
    wide = b.element_type(ops.result(op).type)
    extend = "arith.extf" if isinstance(wide, ir.FloatType) else "arith.extsi"
    # A vector.mask holds one op and no more.
    holder = _vectors.mask_around(op)
    outermost = op if holder is None else holder
    for position, operand in enumerate(ops.operands(op)[:2]):
        kind = ir.VectorType(operand.type)
        if b.bit_width(kind.element_type, default=0) < b.bit_width(wide, default=0):
            with b.before(outermost):
                op.operands[position] = b.value(extend, ir.VectorType.get(kind.shape, wide), operand)
