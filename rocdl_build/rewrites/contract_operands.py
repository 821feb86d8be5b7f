"""Widens the operands of a mixed-precision vector.contract, so that every way of lowering it is exact."""

from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir


def rewrite(top: ops.Op, options: dict[str, Any]) -> None:
    for op in ops.find(top, "vector.contract"):
        wide = b.element_type(op.result.type)
        extend = "arith.extf" if isinstance(wide, ir.FloatType) else "arith.extsi"
        for position in (0, 1):
            operand = op.operands[position]
            if getattr(operand.type.element_type, "width", 0) < getattr(wide, "width", 0):
                with b.before(op.parent if op.parent.name == "vector.mask" else op):
                    op.operands[position] = b.value(extend, ir.VectorType.get(operand.type.shape, wide), operand)
