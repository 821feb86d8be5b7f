"""memref.copy as loops. Upstream calls a runtime library for strided copies, and kernels have none."""

from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value


def rewrite(module: Op, options: dict[str, Any]) -> None:
    for op in ops.find(module, "memref.copy"):
        if not all(isinstance(operand.type, ir.MemRefType) for operand in op.operands):
            raise Refusal(op, "memref.copy in a kernel needs ranked memrefs")
        with b.before(op):
            _copy(op.operands[0], op.operands[1], [])
        op.erase()


def _copy(source: Value, destination: Value, position: list[Value]) -> b.Values:
    if len(position) == source.type.rank:
        element = b.value("memref.load", source.type.element_type, source, *position)
        b.create("memref.store", [], [element, destination, *position])
        return []
    size = b.value("memref.dim", b.index(), source, b.constant(len(position), b.index()))
    return b.counted_loop(b.constant(0, b.index()), size, [], lambda at: _copy(source, destination, [*position, at]))
