"""Hides the result of each linalg.generic that MLIR would fuse wrongly into its user, and later undoes that.

Fusion runs the body where the user is, and once for each of the user's iterations, whatever the body reads and writes.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _accesses, _parallel
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._generic import Generic
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

_CAST = "builtin.unrealized_conversion_cast"
_MARK = "keeps_apart"
_FROM_BUFFER = "bufferization.to_tensor"


class FusionBarriers(Rewrite, frozen=True):
    undo: bool = False

    def triggers(self) -> Sequence[str]:
        return (_CAST,) if self.undo else ("linalg.generic",)

    def apply(self, function: Op) -> None:
        if self.undo:
            for op in ops.find(function, _CAST):
                if _MARK in op.attributes:
                    b.replace(op, ops.operands(op)[0])
            return
        changing = _tensors_of_written_buffers(function)
        for op in ops.find(function, "linalg.generic"):
            if _reads_its_outputs(Generic(op)) or _has_effects(op) or changing.intersection(b.taken_from_outside(op)):
                for result in ops.results(op):
                    _hide(result, op)


def _reads_its_outputs(generic: Generic) -> bool:
    return any(list(old.uses) for old in generic.arguments[len(generic.inputs) :])


def _has_effects(generic: Op) -> bool:
    return any(map(_parallel.touches_memory, ops.children(generic)))


def _tensors_of_written_buffers(function: Op) -> set[Value]:
    """With their slices, and whatever else is made of them other than by a linalg.generic."""
    sources = ops.find(function, _FROM_BUFFER)
    others = [op for op in ops.walk(function) if op.name != _FROM_BUFFER] if sources else []
    passed_on = [operand for op in others if op.name.startswith("func.call") for operand in ops.operands(op)]
    written = _accesses.accesses_of(others).writes
    found = [
        ops.result(op)
        for op in sources
        if written & _accesses.accesses_of([op]).reads
        or _accesses.shares(passed_on, set(_accesses.origins(ops.operands(op)[0])))
    ]
    for value in found:
        users = [use.owner.operation for use in value.uses if use.owner.operation.name != "linalg.generic"]
        made = [each for user in users for each in ops.results(user) if isinstance(each.type, ir.RankedTensorType)]
        found += [each for each in made if each not in found]
    return set(found)


def _hide(result: Value, generic: Op) -> None:
    uses = [(use.owner.operation, use.operand_number) for use in result.uses]
    with b.after(generic):
        # With one operand, the cast would fold away.
        hidden = b.value(_CAST, result.type, result, result, **{_MARK: ir.UnitAttr.get()})
    for user, number in uses:
        if user.name != "tensor.dim":
            user.operands[number] = hidden
