"""To the host, a pointer is a pointer, whichever of the device's memory spaces it is for."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._launch import memory_space
from rocdl_build.rewrites._retype import respell_types
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class HostMemorySpaces(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("func.func", "memref.global")

    def apply(self, top: Op) -> None:
        respell_types(top, r", #gpu\.address_space<\w+>", "")
        for op in ops.find(top, "gpu.dealloc"):
            _free_as_plain_pointer(op)


def _free_as_plain_pointer(dealloc: Op) -> None:
    buffer = ops.operands(dealloc)[-1]
    if memory_space(buffer.type):
        kind = ir.MemRefType(buffer.type)
        plain = ir.MemRefType.get(kind.shape, kind.element_type, kind.layout)
        with b.before(dealloc):
            dealloc.operands[len(dealloc.operands) - 1] = b.value("memref.memory_space_cast", plain, buffer)
