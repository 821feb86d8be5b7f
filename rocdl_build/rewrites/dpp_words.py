"""amdgpu.dpp of vectors and of odd widths, a word at a time."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._lanes import by_word_pairs
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op, Value

_LOWERED_WIDTHS = (8, 16, 32, 64)


class DppWords(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("amdgpu.dpp",)

    def apply(self, module: Op) -> None:
        for op in ops.find(module, "amdgpu.dpp"):
            if b.bit_width(ops.result(op).type, default=0) not in _LOWERED_WIDTHS:
                with b.before(op):
                    b.replace(op, _moved(op))


def _moved(op: Op) -> Value:
    def move(old: Value, word: Value) -> Value:
        return b.value(op.name, word.type, old, word, **ops.attributes(op))

    return by_word_pairs(move, *ops.operands(op))
