"""Atomic multiplication, which no hardware has, as a compare-and-swap loop."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

_MODEL = """func.func @model(%x: {element}, %m: memref<{element}>) {{
  %r = memref.atomic_rmw {kind} %x, %m[] : ({element}, memref<{element}>) -> {element}
  return
}}"""


class AtomicProducts(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("memref.atomic_rmw",)

    def apply(self, anchor: Op) -> None:
        products = (_kind_number("mulf", "f32"), _kind_number("muli", "i32"))
        for op in ops.find(anchor, "memref.atomic_rmw"):
            if ops.integer_attribute(op, "kind") in products:
                with b.before(op):
                    b.replace(op, _multiplying_loop(op))


def _kind_number(kind: str, element: str) -> int:
    """The kind is stored as a number, and the numbering changes between MLIR releases; the parser knows it."""
    model = ir.Operation.parse(_MODEL.format(kind=kind, element=element))
    return ops.integer_attribute(ops.children(model.operation)[0], "kind")


def _multiplying_loop(op: Op) -> Value:
    factor, *address = ops.operands(op)
    multiply = "mulf" if isinstance(factor.type, ir.FloatType) else "muli"
    loop = ir.Operation.create("memref.generic_atomic_rmw", [factor.type], address, regions=1)
    block = b.add_block(loop, 0, [factor.type])
    with ir.InsertionPoint(block):
        b.create("memref.atomic_yield", [], [b.arith(multiply, block.arguments[0], factor)])
    return ops.result(loop)
