"""Keeps some ops from being folded, by hiding their operands, and later undoes that."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _hiding
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op

_MARK = "keeps_from_folding"


class HideOperands(Rewrite, frozen=True):
    # Their further operands, such as a shift, stay as they are.
    unary: tuple[str, ...] = ()
    binary: tuple[str, ...] = ()
    undo: bool = False

    def triggers(self) -> Sequence[str]:
        return (_hiding.CAST,) if self.undo else (*self.unary, *self.binary)

    def apply(self, function: Op) -> None:
        if self.undo:
            _hiding.reveal(function, _MARK)
            return
        for op in ops.find(function, *self.triggers()):
            with b.before(op):
                for number in range(2 if op.name in self.binary else 1):
                    # Unsigned types have no lowering, so folding is their only way.
                    if not str(b.element_type(op.operands[number].type)).startswith("ui"):
                        op.operands[number] = _hiding.hidden(op.operands[number], _MARK)
