"""Tells the device libraries which chip they run on. Upstream swaps two digits, so gfx90a passes for gfx10."""

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

_NAME = "__oclc_ISA_version"


class LibraryIsa(Rewrite, frozen=True):
    isa_version: int

    def apply(self, module: Op) -> None:
        members = ops.children(module)
        calls_out = any(op.name == "llvm.func" and not ops.has_body(op) for op in members)
        if not calls_out or _NAME in map(ops.symbol, members):
            return
        parsed = ir.Module.parse(
            f"llvm.mlir.global linkonce_odr protected local_unnamed_addr constant @{_NAME}({self.isa_version} : i32)"
            " {addr_space = 4 : i32, alignment = 4 : i64} : i32"
        )
        ops.children(parsed.operation)[0].clone(ip=ir.InsertionPoint(ops.body(module)))
