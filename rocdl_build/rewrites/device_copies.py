"""Takes the host's memref.copy off the CPU: to the runtime where both sides are contiguous, and else to a kernel."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _host
from rocdl_build.rewrites._generic import Generic
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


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
                    same_place = ir.AffineMap.get_identity(source.type.rank)
                    Generic.elementwise([source], [destination], [same_place] * 2, lambda new, _: [new])
            op.erase()
