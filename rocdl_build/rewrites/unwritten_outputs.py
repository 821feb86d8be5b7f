"""Makes a linalg.generic on tensors seem to read each output that it may not write in full, and later undoes that.

Folding, fusion and bufferization drop the old values of any output that the body does not read.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _hiding
from rocdl_build.rewrites._generic import Generic
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op

_MARK = "keeps_old_value"


class UnwrittenOutputs(Rewrite, frozen=True):
    undo: bool = False

    def triggers(self) -> Sequence[str]:
        return (_hiding.CAST,) if self.undo else ("linalg.generic",)

    def apply(self, top: Op) -> None:
        if self.undo:
            _hiding.reveal(top, _MARK)
            return
        for op in filter(ops.results, ops.find(top, "linalg.generic")):
            _read_outputs(Generic(op))


def _read_outputs(generic: Generic) -> None:
    first, end = len(generic.inputs), ops.children(generic.op)[-1]
    for position, (old, axes) in enumerate(zip(generic.arguments[first:], generic.axes[first:], strict=True)):
        is_partial = None in axes or len(set(axes)) < len(axes)
        # A loop that is no axis of the output may have no iterations.
        may_be_unwritten = len(axes) < len(generic.is_parallel) and not list(old.uses)
        is_kept = any(_MARK in use.owner.operation.attributes for use in old.uses)
        if (is_partial or may_be_unwritten) and not is_kept:
            with b.before(end):
                end.operands[position] = _hiding.hidden(end.operands[position], _MARK, also_uses=old)
