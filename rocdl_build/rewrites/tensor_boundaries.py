"""Settles who may write and who must free a tensor's buffer, before it has one.

An argument is only read, a result is a new buffer that the caller frees, and all others are freed by a later step.
"""

from __future__ import annotations

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _host, _tensors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites.handed_over_buffers import KEEPS_NOTHING
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

_TENSORS = (ir.RankedTensorType, ir.UnrankedTensorType)


class TensorBoundaries(Rewrite, frozen=True):
    def apply(self, top: Op) -> None:
        for function in _host.functions(top):
            _mark_tensor_arguments(function, "bufferization.writable", ir.BoolAttr.get(False))
            for end in ops.children(function, "func.return"):
                _copy_results(end)
        for function in ops.children(top, "func.func"):
            if not ops.has_body(function):
                _mark_tensor_arguments(function, "bufferization.access", ir.StringAttr.get("read"))
                kinds = ops.argument_types(function)
                if not any(isinstance(kind, ir.MemRefType | ir.UnrankedMemRefType) for kind in kinds):
                    function.attributes[KEEPS_NOTHING] = ir.UnitAttr.get()
        for op in _host.find(top, "bufferization.dealloc_tensor"):
            op.erase()


def _mark_tensor_arguments(function: Op, name: str, value: ir.Attribute) -> None:
    """Unless the source says otherwise."""
    kinds = ops.argument_types(function)
    if not any(isinstance(kind, _TENSORS) for kind in kinds):
        return
    given = ops.attributes(function).get("arg_attrs", ir.ArrayAttr.get([ir.DictAttr.get({})] * len(kinds)))
    marked = []
    for kind, own in zip(kinds, map(ir.DictAttr, ir.ArrayAttr(given)), strict=True):
        default = {name: value} if isinstance(kind, _TENSORS) else {}
        marked.append(ir.DictAttr.get(default | {own[place].name: own[place].attr for place in range(len(own))}))
    function.attributes["arg_attrs"] = ir.ArrayAttr.get(marked)


def _copy_results(end: Op) -> None:
    """The copy is the host's, and what the kernels wrote can stay on the device."""
    for position, result in enumerate(ops.operands(end)):
        if isinstance(result.type, ir.RankedTensorType):
            with b.before(end):
                end.operands[position] = ops.result(_tensors.copy_of(result))
