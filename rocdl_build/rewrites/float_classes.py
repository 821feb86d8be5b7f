"""math.isinf and its kin, as LLVM's test for a float's class."""

from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops


def rewrite(top: ops.Op, options: dict[str, Any]) -> None:
    """`options` maps each op to its mask for llvm.is.fpclass."""
    for op in ops.find(top, *options):

        def test(scalar: ops.Value, mask: int = options[op.name]) -> ops.Value:
            return b.value("llvm.intr.is.fpclass", b.integer(1), scalar, bit=b.number(mask, 32))

        with b.before(op):
            b.replace(op, b.per_element(test, list(op.operands), op.result.type))
