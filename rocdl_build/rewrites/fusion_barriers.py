"""Hides the results of each linalg.generic that MLIR would fuse or measure wrongly, and later undoes that.

Fusion runs the body where the user is, and once for each of the user's iterations, whatever the body reads and writes.
It takes a result's size from the loops, though they may cover only a part of it.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _hiding, _parallel
from rocdl_build.rewrites._generic import Generic
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._tensors import NEW_TENSOR, TO_TENSOR, can_change
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

_MARK = "keeps_apart"


class FusionBarriers(Rewrite, frozen=True):
    undo: bool = False

    def triggers(self) -> Sequence[str]:
        return (_hiding.CAST,) if self.undo else ("linalg.generic",)

    def apply(self, function: Op) -> None:
        if self.undo:
            _hiding.reveal(function, _MARK)
            return
        changing = _tensors_of_written_buffers(function)
        for generic in map(Generic, filter(ops.results, ops.find(function, "linalg.generic"))):
            reads_outputs = any(list(old.uses) for old in generic.arguments[len(generic.inputs) :])
            has_effects = any(map(_parallel.touches_memory, ops.children(generic.op)))
            if reads_outputs or has_effects or changing.intersection(b.taken_from_outside(generic.op)):
                _hide_results(generic)
            if reads_outputs:
                _keep_updates(generic)


def _tensors_of_written_buffers(function: Op) -> set[Value]:
    """With their slices, and whatever else is made of them other than by a linalg.generic or a copy."""
    found = [ops.result(op) for op in ops.find(function, TO_TENSOR) if can_change(op)]
    for value in found:
        users = [use.owner.operation for use in value.uses]
        users = [user for user in users if user.name not in ("linalg.generic", NEW_TENSOR)]
        made = [each for user in users for each in ops.results(user) if isinstance(each.type, ir.RankedTensorType)]
        found += [each for each in made if each not in found]
    return set(found)


def _hide_results(generic: Generic) -> None:
    for result in ops.results(generic.op):
        uses = [(use.owner.operation, use.operand_number) for use in result.uses]
        with b.after(generic.op):
            hidden = _hiding.hidden(result, _MARK)
        for user, number in uses:
            user.operands[number] = hidden


def _keep_updates(generic: Generic) -> None:
    """The op that updates an unused result would be deleted, whatever else it does."""
    end = ops.children(generic.op)[-1]
    for position, old in enumerate(generic.arguments[len(generic.inputs) :]):
        if list(old.uses):
            with b.before(end):
                end.operands[position] = _hiding.hidden(end.operands[position], _MARK, also_uses=old)
