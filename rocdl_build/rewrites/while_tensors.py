"""Copies each tensor that an scf.while's body yields, unless it is an update of the one that the body was given.

Bufferization lets the next trip update it in place, though it may be another's too, or come from outside the loop.
"""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _effects, _tensors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


class WhileTensors(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("scf.while",)

    def apply(self, top: Op) -> None:
        for loop in ops.find(top, "scf.while"):
            (end,) = ops.children(loop, "scf.yield")
            given: list[Value] = list(end.block.arguments)
            for position, tensor in enumerate(ops.operands(end)):
                is_own = position < len(given) and _is_update(tensor, given[position])
                if isinstance(tensor.type, ir.RankedTensorType) and not is_own:
                    with b.before(end):
                        end.operands[position] = ops.result(_tensors.copy_of(tensor))


def _is_update(tensor: Value, original: Value) -> bool:
    maker = b.producer(tensor)
    if maker is None or not _tensors.is_tensor(tensor):
        return tensor == original
    position = ops.results(maker).index(tensor)
    if maker.name == "scf.if":
        return all(_is_update(ops.operands(end)[position], original) for end in ops.children(maker, "scf.yield"))
    if maker.name == "scf.while":
        return position < len(ops.operands(maker)) and _is_update(ops.operands(maker)[position], original)
    if not _effects.is_in(maker, "tensors.updates"):
        return False
    made, taken = (list(filter(_tensors.is_tensor, each)) for each in (ops.results(maker), ops.operands(maker)))
    return _is_update(taken[made.index(tensor) - len(made)], original)
