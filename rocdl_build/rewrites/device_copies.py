"""Takes the host's memref.copy off the CPU: to the runtime where both sides are contiguous, and else to a kernel."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _host
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


class DeviceCopies(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("memref.copy",)

    def apply(self, top: Op) -> None:
        for op in _host.find(top, "memref.copy"):
            source, destination = ops.operands(op)
            if not isinstance(source.type, ir.MemRefType) or not isinstance(destination.type, ir.MemRefType):
                continue
            is_plain = isinstance(
                source.type.element_type, ir.IntegerType | ir.FloatType | ir.IndexType | ir.ComplexType
            )
            is_contiguous = b.is_row_major(source.type) and b.is_row_major(destination.type)
            with b.before(op):
                if is_plain and is_contiguous and not _host.is_in_parallel_loop(op):
                    b.create("gpu.memcpy", [], [destination, source])
                else:
                    _copy_elements(source, destination)
            op.erase()


def _copy_elements(source: Value, destination: Value) -> None:
    kind = ir.MemRefType(source.type)
    attributes = {
        "indexing_maps": ir.ArrayAttr.get([ir.AffineMapAttr.get(ir.AffineMap.get_identity(kind.rank))] * 2),
        "iterator_types": ir.ArrayAttr.get([ir.Attribute.parse("#linalg.iterator_type<parallel>")] * kind.rank),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 1]),
    }
    op = ir.Operation.create("linalg.generic", [], [source, destination], attributes, regions=1)
    block = b.add_block(op, 0, [kind.element_type] * 2)
    with ir.InsertionPoint(block):
        b.create("linalg.yield", [], [block.arguments[0]])
