"""The ops by which threads can share a reduction, from pipelines/data/combiners.toml."""

from __future__ import annotations

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value


class Associative(msgspec.Struct, frozen=True):
    op_name: str
    # Its name in gpu.all_reduce.
    kind: str
    element: Type

    def combine(self, left: Value, right: Value) -> Value:
        return b.value(self.op_name, self.element, left, right)

    def widened(self) -> Associative:
        """The same op, in the type that its totals are kept in."""
        wider = shipped.table("data/combiners")["ops"][self.op_name].get("wider", {})
        return msgspec.structs.replace(self, element=ir.Type.parse(wider.get(str(self.element), str(self.element))))

    def neutral(self) -> Value:
        """Builds it at the insertion point."""
        return b.value("arith.constant", self.element, value=neutral_of(self.op_name, self.element))


def neutral_of(op_name: str, element: Type) -> ir.Attribute:
    number = shipped.table("data/combiners")["ops"][op_name]["neutral"]
    if isinstance(element, ir.FloatType):
        return ir.FloatAttr.get(element, number)
    half = 2 ** (b.bit_width(element) - 1)
    bits = {"least": half, "greatest": half - 1}.get(number, number) % (2 * half)
    # As text, since the bindings take no more than 64 bits.
    return ir.Attribute.parse(f"{bits} : {element}")


def as_associative(op: Op | None) -> Associative | None:
    facts = shipped.table("data/combiners")
    if op is None or op.name not in facts["ops"] or "roundingmode" in op.attributes:
        return None
    element = ops.result(op).type
    if not isinstance(element, ir.IntegerType) and str(element) not in facts["floats"]:
        return None
    return Associative(op.name, facts["ops"][op.name]["kind"], element)


def associative_in(region: ir.Region) -> Associative | None:
    """If the region of an scf.reduce only applies one to its two arguments."""
    block = region.blocks[0]
    first, *rest = (op.operation for op in block.operations)
    if (
        len(rest) != 1
        or set(ops.operands(first)) != set(block.arguments)
        or ops.operands(rest[0]) != ops.results(first)
    ):
        return None
    return as_associative(first)
