"""Stops at calls that LLVM takes for undefined: it would delete the code around them without a word."""

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _effects
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


class CheckCalls(Rewrite, frozen=True):
    keeps_ops = True

    def apply(self, module: Op) -> None:
        functions = {ops.symbol(op): op for op in ops.children(module, "llvm.func")}
        for name, function in functions.items():
            if ops.is_kernel(function) and "<void " not in str(function.attributes["function_type"]):
                raise Refusal(function, f"kernel '{name}' returns a value, and no kernel can; store it to an argument")
        for call in ops.find(module, "llvm.call"):
            name = _effects.callee(call)
            if name not in functions:
                continue
            if ops.is_kernel(functions[name]):
                raise Refusal(call, f"'{name}' is a kernel, which cannot be called; move its code into a function")
            used, declared = _convention(call), _convention(functions[name])
            if used != declared:
                raise Refusal(call, f"this call has the convention {used}, and '{name}' has {declared}; use one")


def _convention(op: Op) -> str:
    return b.enum_of(op, "CConv") if "CConv" in op.attributes else "ccc"
