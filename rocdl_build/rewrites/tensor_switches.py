"""Makes a chain of scf.if of each scf.index_switch that gives a tensor.

Bufferization does not see that a switch's result is the tensor that a case yields, and updates both at once.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _tensors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class TensorSwitches(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("scf.index_switch",)

    def apply(self, top: Op) -> None:
        for op in ops.find(top, "scf.index_switch"):
            if any(map(_tensors.is_tensor, ops.results(op))):
                with b.before(op):
                    b.replace(op, *_from_case(op, 0))


def _from_case(switch: Op, position: int) -> b.Values:
    default, *cases = (region.blocks[0] for region in ops.regions(switch))
    if position == len(cases):
        return _moved_here(default)
    is_met = b.compare("eq", ops.operands(switch)[0], ops.integer_array(switch, "cases")[position])
    kinds = [result.type for result in ops.results(switch)]
    return b.branch(is_met, kinds, lambda: _moved_here(cases[position]), lambda: _from_case(switch, position + 1))


def _moved_here(block: ir.Block) -> b.Values:
    *members, end = (op.operation for op in block.operations)
    for member in members:
        ir.InsertionPoint.current.insert(member.detach_from_parent())
    return ops.operands(end)
