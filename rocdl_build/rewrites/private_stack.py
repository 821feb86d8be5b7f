"""Puts each alloca in the private address space, the only one that the back end can select."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class PrivateStack(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("llvm.alloca",)

    def apply(self, module: Op) -> None:
        generic, private = ir.Type.parse("!llvm.ptr"), ir.Type.parse("!llvm.ptr<5>")
        for op in ops.find(module, "llvm.alloca"):
            if ops.result(op).type == generic:
                with b.before(op):
                    slot = b.value(op.name, private, *ops.operands(op), **ops.attributes(op))
                    b.replace(op, b.value("llvm.addrspacecast", generic, slot))
