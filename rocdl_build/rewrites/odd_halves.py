"""Keeps LLVM from joining the load of an odd row of halves and its extension into one op, on which it aborts."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _vectors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.runtime.program import SAME_REGISTER
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


class OddHalves(Rewrite, frozen=True):
    lengths: tuple[int, ...]

    def triggers(self) -> Sequence[str]:
        return ("arith.extf",)

    def apply(self, module: Op) -> None:
        for op in ops.find(module, "arith.extf"):
            kind = ops.operands(op)[0].type
            is_of_halves = isinstance(kind, ir.VectorType) and isinstance(kind.element_type, ir.F16Type)
            if is_of_halves and (shape := _vectors.shape_of(ops.operands(op)[0])) and shape[-1] in self.lengths:
                with b.before(op):
                    for row in itertools.product(*map(range, shape[:-1])):
                        op.operands[0] = _with_one_hidden(ops.operands(op)[0], *row, 0)


def _with_one_hidden(vector: Value, *position: int) -> Value:
    """That element passes through assembly that has no instruction."""
    half = _vectors.part(vector, *position)
    texts = {"asm_string": ir.StringAttr.get(""), "constraints": ir.StringAttr.get(SAME_REGISTER)}
    return _vectors.with_part(vector, b.value("llvm.inline_asm", half.type, half, **texts), *position)
