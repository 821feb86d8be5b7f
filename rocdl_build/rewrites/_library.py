"""The constants by which the device libraries learn of the target."""

from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


def outside_functions(module: Op) -> list[str]:
    return [ops.symbol(op) for op in ops.children(module, "llvm.func") if not ops.has_body(op)]


def define_constant(module: Op, name: str, value: int) -> None:
    """Unless the module has its own."""
    if name in map(ops.symbol, ops.children(module)):
        return
    parsed = ir.Module.parse(
        f"llvm.mlir.global linkonce_odr protected local_unnamed_addr constant @{name}({value} : i32)"
        " {addr_space = 4 : i32, alignment = 4 : i64} : i32"
    )
    ops.children(parsed.operation)[0].clone(ip=ir.InsertionPoint(ops.body(module)))
