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
                write = _with_own_mask(op)
                with b.before(write):
                    write.operands[_FIRST_INDEX] = _hiding.hidden(write.operands[_FIRST_INDEX], _MARK)


def _with_own_mask(write: Op) -> Op:
    """Inside a vector.mask, there would be no room for a copy of the tensor."""
    if (holder := _vectors.mask_around(write)) is None:
        return write
    *groups, has_mask = ops.integer_array(write, "operandSegmentSizes")
    operands, mask = ops.operands(write), ops.operands(holder)[0]
    attributes = ops.attributes(write) | {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([*groups, 1])}
    with b.before(holder):
        mask = b.arith("andi", mask, operands.pop()) if has_mask else mask
        new = b.create(_WRITE, [ops.result(write).type], [*operands, mask], **attributes)
    b.replace(holder, ops.result(new))
    return new
