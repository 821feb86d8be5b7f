"""How a gpu.subgroup_reduce or gpu.all_reduce makes one value of two."""

from __future__ import annotations

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._associative import neutral_of
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


class Combiner(msgspec.Struct, frozen=True):
    op: Op

    @property
    def commutes(self) -> bool:
        """A region may not, and it may be safe only for the values that threads give it."""
        return "op" in self.op.attributes

    @property
    def has_identity(self) -> bool:
        """Floats of a byte or less can lack an infinity, a NaN or a negative zero."""
        element = b.element_type(ops.result(self.op).type)
        return self.commutes and not (isinstance(element, ir.FloatType) and element.width <= 8)

    def __call__(self, left: Value, right: Value) -> Value:
        if not self.commutes:
            return _run_region(self.op, left, right)
        return b.value(self._op_name, left.type, left, right)

    @property
    def _op_name(self) -> str:
        name = b.enum_of(self.op, "op")
        if name in ("add", "mul", "and", "or", "xor"):
            name += "f" if isinstance(b.element_type(ops.result(self.op).type), ir.FloatType) else "i"
        return f"arith.{name}"

    def identity(self) -> Value:
        kind = ops.result(self.op).type
        number = neutral_of(self._op_name, b.element_type(kind))
        content = ir.DenseElementsAttr.get_splat(kind, number) if isinstance(kind, ir.VectorType) else number
        return b.value("arith.constant", kind, value=content)

    def where(self, wanted: Value, total: Value, item: Value) -> Value:
        """`total`, combined with `item` if that is wanted. If not, `item` can be anything."""
        if self.has_identity:
            return self(total, b.select(wanted, item, self.identity()))
        return b.branch(wanted, [total.type], lambda: [self(total, item)], lambda: [total])[0]

    def onto(self, total: Value, started: Value, item: Value) -> Value:
        """For a total that may still be empty."""
        return b.branch(started, [item.type], lambda: [self(total, item)], lambda: [item])[0]


def _run_region(op: Op, left: Value, right: Value) -> Value:
    """Builds a copy of the op's combining region, applied to `left` and `right`."""
    copy: Op = op.clone(ip=False).operation
    holder = ir.Operation.create("scf.execute_region", [left.type], regions=1)
    for block in list(ops.regions(copy)[0].blocks):
        block.append_to(ops.regions(holder)[0])
    entry = ops.body(holder)
    for position, operand in ((1, right), (0, left)):
        entry.arguments[position].replace_all_uses_with(operand)
        entry.erase_argument(position)
    for end in ops.children(holder, "gpu.yield"):
        with b.before(end):
            b.create("scf.yield", [], ops.operands(end))
        end.erase()
    copy.erase()
    return ops.result(holder)
