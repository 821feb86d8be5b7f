"""A new buffer with strides or an offset becomes a view of a flat one. Upstream reserves only its elements."""

from __future__ import annotations

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value

_ALLOCATIONS = ("memref.alloc", "memref.alloca")


class BufferLayouts(Rewrite, frozen=True):
    def apply(self, top: Op) -> None:
        for op in ops.find(top, *_ALLOCATIONS, "gpu.alloc", "gpu.func", "func.func"):
            arguments = [each for region in ops.regions(op) for block in list(region)[:1] for each in block.arguments]
            for position, buffer in enumerate([*ops.results(op), *arguments]):
                if not _has_layout(buffer):
                    continue
                strides, offset = _strides_and_offset(op, ir.MemRefType(buffer.type))
                if op.name in _ALLOCATIONS and not ops.operands(op):
                    _flatten_allocation(op, strides, offset)
                elif op.name == "gpu.func" and position >= len(ops.argument_types(op)):
                    _flatten_attribution(op, buffer, strides, offset)


def _has_layout(buffer: Value) -> bool:
    kind = buffer.type
    if not isinstance(kind, ir.MemRefType):
        return False
    return isinstance(kind.layout, ir.StridedLayoutAttr) or kind.affine_map != ir.AffineMap.get_identity(kind.rank)


def _strides_and_offset(op: Op, kind: ir.MemRefType) -> tuple[list[int], int]:
    try:
        return kind.get_strides_and_offset()
    except RuntimeError:
        way_out = "use a plain buffer, and apply the map to its indices with affine.apply"
        raise Refusal(op, f"the layout of {kind} is more than strides and an offset; {way_out}") from None


def _flat_type(op: Op, kind: ir.MemRefType, strides: list[int], offset: int) -> ir.MemRefType:
    numbers = [offset, *strides, *kind.shape]
    reaches = [(size - 1) * stride for size, stride in zip(kind.shape, strides, strict=True)]
    if any(map(ir.ShapedType.is_dynamic_size, numbers)) or offset + sum(min(each, 0) for each in reaches) < 0:
        raise Refusal(op, f"{kind} has no fixed place in a buffer of its own; allocate a plain one, and take a view")
    length = offset + sum(max(each, 0) for each in reaches) + 1
    return ir.MemRefType.get([length], kind.element_type, None, kind.memory_space)


def _flatten_allocation(op: Op, strides: list[int], offset: int) -> None:
    kind = ir.MemRefType(ops.result(op).type)
    with b.before(op):
        flat = b.value(op.name, _flat_type(op, kind, strides, offset), **ops.attributes(op))
        b.replace(op, b.reinterpreted(flat, kind))


def _flatten_attribution(kernel: Op, buffer: Value, strides: list[int], offset: int) -> None:
    kind = ir.MemRefType(buffer.type)
    buffer.set_type(_flat_type(kernel, kind, strides, offset))
    with ir.InsertionPoint.at_block_begin(ops.body(kernel)), kernel.location:
        view = b.reinterpreted(buffer, kind)
    b.replace_outside(buffer, view, ir.OpResult(view).owner.operation)
