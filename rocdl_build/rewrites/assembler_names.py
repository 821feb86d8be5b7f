"""Renames the helpers and globals whose names the assembler would take for something else."""

import re
from collections.abc import Sequence

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.kernel_checks import is_reserved
from rocdl_build.worker.ops import Op


class AssemblerNames(Rewrite, frozen=True):
    keeps_ops = True

    def apply(self, module: Op) -> None:
        members = ops.children(module)
        kernels = [ops.symbol(op) for op in members if ops.is_kernel(op)]
        taken = set(map(ops.symbol, members))
        for op in members:
            if _needs_another_name(op, kernels):
                old = ops.symbol(op)
                new = "_" + re.sub(r"\W", "_", old, flags=re.ASCII)
                while new in taken:
                    new += "_"
                taken.add(new)
                for member in members:
                    ir.SymbolTable.replace_all_symbol_uses(old, new, member)
                op.attributes["sym_name"] = ir.StringAttr.get(new)


def _needs_another_name(op: Op, kernels: Sequence[str]) -> bool:
    """Only a definition can have one. A kernel's name is how it is launched, so that is refused instead."""
    if op.name == "llvm.func" and ops.has_body(op) and not ops.is_kernel(op):
        return is_reserved(ops.symbol(op), kernels) or ops.symbol(op).startswith("llvm.")
    if op.name == "llvm.mlir.global":
        is_declaration = "external" in str(op.attributes["linkage"]) and "value" not in op.attributes
        return is_reserved(ops.symbol(op), kernels) and (ops.has_body(op) or not is_declaration)
    return False
