"""Hides the sizes and the offset of a view from the buffer ops that access it.

Upstream drops an access whose constant place is not below the number of elements, which suits only the default layout.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class BufferViews(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("amdgpu.raw_buffer_*",)

    def apply(self, module: Op) -> None:
        for op in ops.find(module, *ops.matching((op.name for op in ops.walk(module)), self.triggers())):
            for position, operand in enumerate(ops.operands(op)):
                if isinstance(operand.type, ir.MemRefType) and (loose := _loosened(operand.type)) != operand.type:
                    with b.before(op):
                        op.operands[position] = b.value("memref.cast", loose, operand)


def _loosened(kind: ir.MemRefType) -> ir.MemRefType:
    try:
        strides, offset = kind.get_strides_and_offset()
    except RuntimeError:
        return kind  # buffer-ranges refuses it
    plain = ir.MemRefType.get(kind.shape, kind.element_type)
    if not kind.has_static_shape or (strides, offset) == plain.get_strides_and_offset():
        return kind
    layout = ir.StridedLayoutAttr.get(ir.ShapedType.get_dynamic_stride_or_offset(), strides)
    return ir.MemRefType.get(
        [ir.ShapedType.get_dynamic_size()] * kind.rank, kind.element_type, layout, kind.memory_space
    )
