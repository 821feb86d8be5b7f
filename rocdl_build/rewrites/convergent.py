"""Tells LLVM that threads may work together in a helper or in assembly, so that it moves neither into a branch."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class Convergent(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("llvm.call", "llvm.inline_asm")

    def apply(self, module: Op) -> None:
        # LLVM takes the mark off again where it finds nothing that needs it.
        for function in ops.children(module, "llvm.func"):
            if ops.has_body(function) and not ops.is_kernel(function):
                function.attributes["convergent"] = ir.UnitAttr.get()
        for op in ops.find(module, "llvm.call", "llvm.inline_asm"):
            if op.name == "llvm.call" and "callee" not in op.attributes:
                op.attributes["convergent"] = ir.UnitAttr.get()
            elif "has_side_effects" in op.attributes:
                # Assembly cannot have the mark. This op has it, makes no code, and so pins the block that they share.
                with b.before(op):
                    b.create("rocdl.wave.barrier")
