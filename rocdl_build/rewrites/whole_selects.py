"""Makes a branch of each choice between two whole tensors whose sizes may differ.

Canonicalize writes such a branch as an arith.select, and as an elementwise op that would take both to be one size.
"""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _tensors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op


class WholeSelects(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("arith.select",)

    def apply(self, function: Op) -> None:
        for op in ops.find(function, "arith.select"):
            condition, chosen, _ = ops.operands(op)
            if _tensors.is_tensor(chosen) and not _tensors.is_static(chosen) and not _tensors.is_tensor(condition):
                _make_branch(op)


def _make_branch(op: Op) -> None:
    condition, chosen, otherwise = ops.operands(op)
    with b.before(op):
        b.replace(op, *b.branch(condition, [chosen.type], lambda: [chosen], lambda: [otherwise]))
