"""memref.copy as loops. Upstream calls a runtime library for strided copies, and kernels have none."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value


class CopyLoops(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("memref.copy",)

    def apply(self, module: Op) -> None:
        for op in ops.find(module, "memref.copy"):
            source, destination = ops.operands(op)
            if not all(isinstance(buffer.type, ir.MemRefType) for buffer in (source, destination)):
                raise Refusal(op, "memref.copy in a kernel needs ranked memrefs")
            with b.before(op):
                _copy(source, destination, [])
            op.erase()


def _copy(source: Value, destination: Value, position: list[Value]) -> b.Values:
    kind = ir.MemRefType(source.type)
    if len(position) == kind.rank:
        element = b.value("memref.load", kind.element_type, source, *position)
        b.create("memref.store", [], [element, destination, *position])
        return []
    size = b.value("memref.dim", b.index(), source, b.constant(len(position), b.index()))
    return b.counted_loop(b.constant(0, b.index()), size, [], lambda at: _copy(source, destination, [*position, at]))
