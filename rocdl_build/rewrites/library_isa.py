"""Tells the device libraries which chip they run on. Upstream swaps two digits, so gfx90a passes for gfx10."""

from typing import Any

from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir

_NAME = "__oclc_ISA_version"


def rewrite(module: ops.Op, options: dict[str, Any]) -> None:
    members = ops.children(module)
    calls_out = any(op.name == "llvm.func" and not ops.has_body(op) for op in members)
    if calls_out and _NAME not in map(ops.symbol, members):
        version = int(options["isa-version"])
        parsed = ir.Module.parse(
            f"llvm.mlir.global linkonce_odr protected local_unnamed_addr constant @{_NAME}({version} : i32)"
            " {addr_space = 4 : i32, alignment = 4 : i64} : i32"
        )
        ops.children(parsed.operation)[0].clone(ip=ir.InsertionPoint(ops.body(module)))
