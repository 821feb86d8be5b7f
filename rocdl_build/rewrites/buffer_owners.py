"""Settles, before tensors get buffers, who may write and who must free each one.

A tensor argument is only read. A tensor result is a new buffer, which the caller frees. A memref that the source
allocates is left to the source, if that frees it or hands it over.
"""

from __future__ import annotations

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _flow, _host
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

# MLIR's own mark for a buffer that its deallocation is to leave alone.
MANUAL = "bufferization.manual_deallocation"
_WRITABLE = "bufferization.writable"


class BufferOwners(Rewrite, frozen=True):
    # Names or globs of the ops after which a buffer is no longer ours to free.
    hand_over: tuple[str, ...]

    def apply(self, top: Op) -> None:
        for function in _host.functions(top):
            _protect_arguments(function)
            for end in ops.children(function, "func.return"):
                _copy_results(end)
        for op in _host.find(top, "memref.alloc", "memref.dealloc", "gpu.alloc", "gpu.dealloc"):
            if op.name != "memref.alloc" or self._is_handed_over(ops.result(op)):
                op.attributes[MANUAL] = ir.UnitAttr.get()

    def _is_handed_over(self, buffer: Value) -> bool:
        for alias, user in _flow.last_uses(buffer):
            is_stored = user.name.endswith(".store") and ops.operands(user)[0] == alias
            if is_stored or ops.matching([user.name], self.hand_over):
                return True
        return False


def _protect_arguments(function: Op) -> None:
    """Unless the source says otherwise."""
    kinds = ops.argument_types(function)
    if not any(isinstance(kind, ir.RankedTensorType) for kind in kinds):
        return
    given = ops.attributes(function).get("arg_attrs", ir.ArrayAttr.get([ir.DictAttr.get({})] * len(kinds)))
    marked = []
    for kind, own in zip(kinds, map(ir.DictAttr, ir.ArrayAttr(given)), strict=True):
        default = {_WRITABLE: ir.BoolAttr.get(False)} if isinstance(kind, ir.RankedTensorType) else {}
        marked.append(ir.DictAttr.get(default | {own[place].name: own[place].attr for place in range(len(own))}))
    function.attributes["arg_attrs"] = ir.ArrayAttr.get(marked)


def _copy_results(end: Op) -> None:
    """The copy is the host's, and what the kernels wrote can stay on the device."""
    for position, result in enumerate(ops.operands(end)):
        if isinstance(result.type, ir.RankedTensorType):
            with b.before(end):
                groups = ir.DenseI32ArrayAttr.get([0, 1, 0])
                end.operands[position] = b.value(
                    "bufferization.alloc_tensor", result.type, result, operandSegmentSizes=groups
                )
