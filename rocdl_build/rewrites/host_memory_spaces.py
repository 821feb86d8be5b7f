"""To the host, a pointer is a pointer, whichever of the device's memory spaces it is for."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._launch import host_code, memory_space
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type

_NAMED_SPACE = re.compile(r", #gpu\.address_space<\w+>")


class HostMemorySpaces(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("func.func", "memref.global")

    def apply(self, top: Op) -> None:
        unnamed = functools.cache(_without_named_space)
        everything = [op for part in host_code(top) for op in ops.walk(part)]
        for op in everything:
            arguments = [item for region in ops.regions(op) for block in region.blocks for item in block.arguments]
            for value in (*ops.results(op), *arguments):
                value.set_type(unnamed(value.type))
            if op.name in ("func.func", "memref.global"):
                key = "function_type" if op.name == "func.func" else "type"
                op.attributes[key] = ir.TypeAttr.get(unnamed(ops.attribute(op, key)))
        for op in everything:
            if op.name == "gpu.dealloc":
                _free_as_plain_pointer(op)


def _without_named_space(kind: Type) -> Type:
    """By its text, which also reaches the memrefs inside other types."""
    text, count = _NAMED_SPACE.subn("", str(kind))
    return ir.Type.parse(text) if count else kind


def _free_as_plain_pointer(dealloc: Op) -> None:
    buffer = ops.operands(dealloc)[-1]
    if memory_space(buffer.type):
        kind = ir.MemRefType(buffer.type)
        plain = ir.MemRefType.get(kind.shape, kind.element_type, kind.layout)
        with b.before(dealloc):
            dealloc.operands[len(dealloc.operands) - 1] = b.value("memref.memory_space_cast", plain, buffer)
