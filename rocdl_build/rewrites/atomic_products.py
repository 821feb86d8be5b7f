"""Atomic multiplication, which no hardware has, as a compare-and-swap loop."""

from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir


def rewrite(module: ops.Op, options: dict[str, Any]) -> None:
    products = {ir.Operation.parse(_MODEL.format(*case)) for case in (("mulf", "f32"), ("muli", "i32"))}
    kinds = {ops.attribute(ops.children(model)[0], "kind") for model in products}
    for op in ops.find(module, "memref.atomic_rmw"):
        if ops.attribute(op, "kind") in kinds:
            factor, *address = op.operands
            with b.before(op):
                loop = ir.Operation.create("memref.generic_atomic_rmw", [factor.type], address, regions=1)
                block = ir.Block.create_at_start(loop.regions[0], [factor.type], [op.location])
                with ir.InsertionPoint(block):
                    multiply = "mulf" if isinstance(factor.type, ir.FloatType) else "muli"
                    b.create("memref.atomic_yield", [], [b.arith(multiply, block.arguments[0], factor)])
            b.replace(op, loop.result)


# The kind is stored as a number, and the numbering changes between MLIR releases; the parser knows it.
_MODEL = """func.func @model(%x: {1}, %m: memref<{1}>) {{
  %r = memref.atomic_rmw {0} %x, %m[] : ({1}, memref<{1}>) -> {1}
  return
}}"""
