"""Hides the first index of each vector.transfer_write to a tensor, and later undoes that.

Given the index, folding ignores a vector.mask, and bufferization drops the elements that a mask or a lower rank spares.
"""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _hiding, _vectors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

_WRITE = "vector.transfer_write"
_MARK = "keeps_the_rest"
_FIRST_INDEX = 2


class TensorWrites(Rewrite, frozen=True):
    undo: bool = False

    def triggers(self) -> Sequence[str]:
        return (_hiding.CAST,) if self.undo else (_WRITE,)

    def apply(self, top: Op) -> None:
        if self.undo:
            _hiding.reveal(top, _MARK)
            return
        for op in filter(ops.results, ops.find(top, _WRITE)):
            if ir.RankedTensorType(ops.result(op).type).rank:
                with b.before(_vectors.mask_around(op) or op):
                    op.operands[_FIRST_INDEX] = _hiding.hidden(op.operands[_FIRST_INDEX], _MARK)
