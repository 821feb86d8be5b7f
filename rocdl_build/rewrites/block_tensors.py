"""Copies each tensor that is a block's argument onto itself, in a region of several blocks.

Bufferization guards an argument only against the writes in its own block, but an op's result against all.
A copy that stays in place is dropped later.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _divergence, _tensors
from rocdl_build.rewrites._generic import Generic
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value

_JUMPS = ("cf.br", "cf.cond_br", "cf.switch")


class BlockTensors(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return _JUMPS

    def apply(self, top: Op) -> None:
        for jump in ops.find(top, *_JUMPS):
            if ops.parent(jump).name.startswith("gpu.") and any(map(_tensors.is_tensor, ops.operands(jump))):
                raise Refusal(jump, _tensors.CANNOT_HAND_ON)
        for holder in ops.find(top, "func.func", "scf.execute_region"):
            blocks = list(ops.regions(holder)[0])
            for block in blocks if len(blocks) > 1 else ():
                for argument in block.arguments:
                    if isinstance(argument.type, ir.RankedTensorType) and not _is_read_only(argument, holder):
                        _make_a_result(argument, argument.type.rank, block)


def _is_read_only(tensor: Value, holder: Op) -> bool:
    if tensor.owner != ops.body(holder) or "arg_attrs" not in holder.attributes:
        return False
    own = ir.ArrayAttr(holder.attributes["arg_attrs"])[ir.BlockArgument(tensor).arg_number]
    return "bufferization.writable = false" in str(own)


def _make_a_result(tensor: Value, rank: int, block: ir.Block) -> None:
    with b.before(block.operations[0].operation):
        if _can_come_back_from_a_region(block):
            copy = _tensors.copy_of(tensor)
        else:
            maps = [ir.AffineMap.get_identity(rank)] * 2
            copy = Generic.elementwise([tensor], [tensor], maps, lambda new, _: [new]).op
    b.replace_outside(tensor, ops.result(copy), copy)


def _can_come_back_from_a_region(block: ir.Block) -> bool:
    """The analysis would follow such a tensor round its loop for ever, unless a real copy ends the chain."""
    ahead = _divergence.reachable(block.successors)
    members = [op.operation for each in ahead if block in _divergence.reachable([each]) for op in each.operations]
    return any(op.name.startswith("scf.") and any(map(_tensors.is_tensor, ops.results(op))) for op in members)
