"""Changes a type throughout the host code."""

import functools
import re

from rocdl_build.rewrites._launch import host_code
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type

# The ops that also have a type as an attribute.
_DECLARED = {"func.func": "function_type", "memref.global": "type"}


def respell_types(top: Op, pattern: str, replacement: str) -> None:
    """By their text, which also reaches the types inside other types."""

    @functools.cache
    def respelt(kind: Type) -> Type:
        text, count = re.subn(pattern, replacement, str(kind))
        return ir.Type.parse(text) if count else kind

    for op in (op for part in host_code(top) for op in ops.walk(part)):
        arguments = [item for region in ops.regions(op) for block in region.blocks for item in block.arguments]
        for value in (*ops.results(op), *arguments):
            value.set_type(respelt(value.type))
        if key := _DECLARED.get(op.name):
            op.attributes[key] = ir.TypeAttr.get(respelt(ops.attribute(op, key)))
