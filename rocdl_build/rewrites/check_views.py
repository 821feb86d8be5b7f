"""Stops at views and addresses of a buffer that would point at other bytes than the source means."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._launch import memory_space
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


class CheckViews(Rewrite, frozen=True):
    keeps_ops = True

    index_bitwidth: int
    # The memory spaces whose addresses have 32 bits.
    on_chip: tuple[str, ...]

    def triggers(self) -> Sequence[str]:
        return ("vector.type_cast", "memref.extract_aligned_pointer_as_index")

    def apply(self, top: Op) -> None:
        for op in ops.find(top, "vector.type_cast"):
            _check_rows(op)
        if self.index_bitwidth < 64:
            for module in ops.find(top, "gpu.module"):
                for op in ops.find(module, "memref.extract_aligned_pointer_as_index"):
                    self._check_address(op)

    def _check_address(self, op: Op) -> None:
        if memory_space(ops.operands(op)[0].type) not in self.on_chip:
            cause = f"this buffer's address does not fit an index of {self.index_bitwidth} bits"
            raise Refusal(op, f"{cause}; set index-bitwidth = 64")


def _check_rows(op: Op) -> None:
    source = ir.MemRefType(ops.operands(op)[0].type)
    vector = ir.VectorType(b.element_type(ops.result(op).type))
    rows = len(vector.shape) > 1 or ir.MemRefType(ops.result(op).type).rank > 0
    if rows and not isinstance(source.element_type, ir.VectorType) and vector.shape[-1].bit_count() > 1:
        cause = f"in memory, {vector} pads each row to a power of two, and {source} does not"
        raise Refusal(op, f"{cause}; use vector.transfer_read and transfer_write")
