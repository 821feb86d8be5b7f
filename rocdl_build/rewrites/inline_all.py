"""Has LLVM inline and then drop every function but the kernels. Refuses the calls that it cannot inline."""

import graphlib
from collections.abc import Mapping, Sequence

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


class InlineAll(Rewrite, frozen=True):
    # Why no call may stay, for the message.
    because: str

    def triggers(self) -> Sequence[str]:
        return ("llvm.func",)

    def apply(self, module: Op) -> None:
        functions = [function for function in ops.children(module, "llvm.func") if not ops.is_kernel(function)]
        helpers = {ops.symbol(function): function for function in functions if ops.has_body(function)}
        for op in ops.find(module, "llvm.mlir.addressof"):
            if (name := ops.attribute(op, "global_name")) in helpers:
                raise Refusal(op, f"this takes the address of @{name}, and {self.because}; call it by its name")
        self._refuse_recursion(helpers)
        for helper in helpers.values():
            _mark(helper)
            # Unlike a private function, it can still be called from a linked file.
            helper.attributes["linkage"] = ir.Attribute.parse("#llvm.linkage<linkonce_odr>")
        for call in ops.find(module, "llvm.call"):
            _mark(call)

    def _refuse_recursion(self, helpers: Mapping[str, Op]) -> None:
        calls = {
            name: {ops.attribute(call, "callee"): call for call in ops.find(helper, "llvm.call")}
            for name, helper in helpers.items()
        }
        try:
            graphlib.TopologicalSorter(calls).prepare()
        except graphlib.CycleError as error:
            callee, caller, *_ = error.args[1]
            raise Refusal(calls[caller][callee], f"this call is recursive, and {self.because}; use a loop") from None


def _mark(op: Op) -> None:
    for name in ("no_inline", "optimize_none"):
        if name in op.attributes:
            del op.attributes[name]
    op.attributes["always_inline"] = ir.UnitAttr.get()
