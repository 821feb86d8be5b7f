"""Puts a tensor.cast between a dialect's results and the ops of other dialects that use them.

So a pass can learn more of a result's shape, and leave those ops valid.
"""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _tensors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op


class FixedOperandTypes(Rewrite, frozen=True):
    dialect: str

    def triggers(self) -> Sequence[str]:
        return (f"{self.dialect}.*",)

    def apply(self, function: Op) -> None:
        for op in filter(self._is_own, ops.walk(function)):
            for result in filter(_tensors.is_tensor, ops.results(op)):
                uses = [(use.owner.operation, use.operand_number) for use in result.uses]
                outside = [(user, number) for user, number in uses if not self._is_own(user)]
                if outside and not _tensors.is_static(result):
                    with b.after(op):
                        cast = b.value("tensor.cast", result.type, result)
                    for user, number in outside:
                        user.operands[number] = cast

    def _is_own(self, op: Op) -> bool:
        return bool(op.name.startswith(f"{self.dialect}."))
