"""Numbers each cross-lane op by its block of code, so that no pass takes two in different blocks for the same.

MLIR holds most of them to be pure. `cse` then replaces one inside a branch with one outside, and every pass that applies
patterns merges the two arms of a branch when they look alike. Both compare attributes.
"""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _effects
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class LaneSets(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return _effects.listed("cross-lane") + _effects.listed("calls")

    def apply(self, module: Op) -> None:
        for function in ops.children(module):
            numbers: dict[ir.Block, int] = {}
            for op in ops.walk(function):
                if _effects.is_in(op, "cross-lane") or _effects.is_opaque_call(op):
                    op.attributes["lane_set"] = b.number(numbers.setdefault(op.block, len(numbers)))
