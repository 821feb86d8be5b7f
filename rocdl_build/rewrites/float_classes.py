"""math.isinf and its kin, as LLVM's test for a float's class."""

import functools
from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op, Value


class FloatClasses(Rewrite, frozen=True):
    """Each option is an op's mask for llvm.is.fpclass."""

    infinite_mask: int = msgspec.field(name="math.isinf")
    normal_mask: int = msgspec.field(name="math.isnormal")

    def triggers(self) -> Sequence[str]:
        return ("math.isinf", "math.isnormal")

    def apply(self, top: Op) -> None:
        masks = {"math.isinf": self.infinite_mask, "math.isnormal": self.normal_mask}
        for op in ops.find(top, *masks):
            test = functools.partial(_is_in_class, masks[op.name])
            with b.before(op):
                b.replace(op, b.per_element(test, ops.operands(op), ops.result(op).type))


def _is_in_class(mask: int, scalar: Value) -> Value:
    return b.value("llvm.intr.is.fpclass", b.integer(1), scalar, bit=b.number(mask, 32))
