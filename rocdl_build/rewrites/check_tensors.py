"""Stops at a tensor that bufferization had to leave in device code, and says why it is still there."""

from collections.abc import Sequence

from rocdl_build.rewrites import _effects, _tensors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op

_FROM_HOST = "a kernel cannot take a tensor; give it a memref, and make the tensor inside with bufferization.to_tensor"
_ACROSS_CALL = "a helper of a kernel cannot take or return a tensor; pass a memref, or write its ops in the kernel"


class CheckTensors(Rewrite, frozen=True):
    keeps_ops = True

    def triggers(self) -> Sequence[str]:
        return ("bufferization.*", "tensor.*")

    def apply(self, module: Op) -> None:
        for function in ops.find(module, *_effects.FUNCTIONS):
            if ops.has_body(function) and any(map(_tensors.is_tensor, ops.body(function).arguments)):
                raise Refusal(function, _FROM_HOST if ops.is_kernel(function) else _ACROSS_CALL)
        for op in ops.walk(module):
            if any(map(_tensors.is_tensor, ops.operands(op) + ops.results(op))):
                if _effects.is_in(op, "calls"):
                    raise Refusal(op, _ACROSS_CALL)
                if ops.regions(op):
                    raise Refusal(op, _tensors.CANNOT_HAND_ON)
                if not op.name.startswith("bufferization.") and not op.has_trait(ir.IsTerminatorTrait):
                    raise Refusal(op, f"{op.name} cannot work on tensors in a kernel; use a linalg op, or vectors")
