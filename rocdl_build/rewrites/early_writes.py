"""Takes `restrict` from each materialize_in_destination whose memref cannot hold the tensor from the start.

With it, MLIR computes the tensor in the memref, whatever else uses either of them.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _accesses, _effects
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._tensors import MATERIALIZE, accesses_beside, is_tensor, outside_gpu_modules
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op, Value


class EarlyWrites(Rewrite, frozen=True):
    keeps_ops = True

    def triggers(self) -> Sequence[str]:
        return (MATERIALIZE,)

    def apply(self, top: Op) -> None:
        for op in outside_gpu_modules(top, MATERIALIZE):
            if "restrict" in op.attributes and not (_is_sole_access(op) and _is_sole_use(ops.operands(op)[0])):
                del op.attributes["restrict"]


def _is_sole_access(materialize: Op) -> bool:
    others = accesses_beside(materialize, ops.enclosing(materialize, *_effects.FUNCTIONS))
    return _runs_once(materialize) and not _accesses.accesses_of([materialize]).writes & (others.reads | others.writes)


def _runs_once(op: Op) -> bool:
    holder = ops.parent(op)
    return holder.name in _effects.FUNCTIONS and len(ops.regions(holder)[0].blocks) == 1


def _is_sole_use(source: Value) -> bool:
    """Whether nothing else needs the tensor, nor those that its buffer holds before it."""
    chain = [source]
    for tensor in chain:
        maker = b.producer(tensor)
        if maker is None or maker.name == "tensor.empty":
            continue
        if sum(use.owner.operation.name != "tensor.dim" for use in tensor.uses) > 1:
            return False
        results = ops.results(maker)
        if maker.name in ("linalg.generic", "linalg.contract"):
            chain.append(ops.operands(maker)[results.index(tensor) - len(results)])
        elif len(results) == 1:
            chain += filter(is_tensor, b.taken_from_outside(maker))
        else:
            return False
    return True
