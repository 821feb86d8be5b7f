"""Puts each alloca in the private address space, the only one that the back end can select."""

from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir


def rewrite(module: ops.Op, options: dict[str, Any]) -> None:
    generic, private = ir.Type.parse("!llvm.ptr"), ir.Type.parse("!llvm.ptr<5>")
    for op in ops.find(module, "llvm.alloca"):
        if op.result.type == generic:
            with b.before(op):
                slot = b.value(op.name, private, *op.operands, **dict(op.attributes.items()))
                b.replace(op, b.value("llvm.addrspacecast", generic, slot))
