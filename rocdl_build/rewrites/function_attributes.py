"""Gives each kernel LLVM function attributes. One that the kernel has already wins, with a warning."""

from __future__ import annotations

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.spec import shipped
from rocdl_build.spec.options import split_flags
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op
from rocdl_build.worker.warning import warn


class FunctionAttributes(Rewrite, frozen=True):
    # Each is NAME or NAME=VALUE.
    attributes: str

    def apply(self, module: Op) -> None:
        for kernel in filter(ops.is_kernel, ops.children(module, "llvm.func")):
            for name, value in dict(split_flags(self.attributes)).items():
                _add(kernel, name, value)


def _add(kernel: Op, name: str, value: str) -> None:
    own = list(ir.ArrayAttr(kernel.attributes["passthrough"])) if "passthrough" in kernel.attributes else []
    key = ir.StringAttr.get(name)
    spelling = shipped.mlir_facts()["function-attributes"].get(name)
    if spelling in ops.attributes(kernel) or key in map(_key_of, own):
        warn(kernel, f"kernel '{ops.symbol(kernel)}' has {name} already, so the option does not set it")
        return
    entry = ir.ArrayAttr.get([key, ir.StringAttr.get(value)]) if value else key
    kernel.attributes["passthrough"] = ir.ArrayAttr.get([*own, entry])


def _key_of(entry: ir.Attribute) -> ir.Attribute:
    return entry[0] if isinstance(entry, ir.ArrayAttr) else entry
