"""Lets LLVM drop a private helper that nothing calls any more. Linked code can still call it by its name."""

from collections.abc import Sequence

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class PrivateHelpers(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("llvm.call",)

    def apply(self, module: Op) -> None:
        for function in ops.children(module, "llvm.func"):
            is_private = ops.attribute(function, "sym_visibility") == "private"
            if is_private and ops.has_body(function) and "external" in str(function.attributes["linkage"]):
                function.attributes["linkage"] = ir.Attribute.parse("#llvm.linkage<linkonce_odr>")
