"""Finds the reductions that padding would change, each by the op that makes its total, since that outlasts fusion."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op, Value


class _Total(msgspec.Struct, frozen=True):
    end: Op
    inputs: set[Value]
    old: Value
    new: Value

    def place(self) -> Op:
        holder, maker = ops.parent(self.end), b.producer(self.new)
        op = maker if maker is not None and ops.is_inside(maker, holder) else self.end
        # The body of a named op has no line of its own.
        if holder.name != "linalg.generic":
            op.location = holder.location
        return op


def changed_by_zeros(top: Op) -> list[Op]:
    return [total.place() for total in _totals(top) if not _is_sum_of_products(total)]


def over_windows(top: Op) -> list[Op]:
    """A window is an input that gives only its shape."""
    return [total.place() for total in _totals(top) if not all(list(each.uses) for each in total.inputs)]


def _totals(top: Op) -> Iterator[_Total]:
    for end in ops.find(top, "linalg.yield"):
        holder, results = ops.parent(end), ops.operands(end)
        arguments: list[Value] = list(end.block.arguments)
        inputs, outputs = arguments[: -len(results)], arguments[-len(results) :]
        if holder.name == "linalg.generic":
            reduces = "reduction" in str(holder.attributes["iterator_types"])
        else:
            reduces = any(list(output.uses) for output in outputs)
        if reduces and results:
            yield from (_Total(end, set(inputs), old, new) for old, new in zip(outputs, results, strict=True))


def _is_sum_of_products(total: _Total) -> bool:
    """With every input a factor, since any one of them may be all that is padded."""
    maker = b.producer(total.new)
    if maker is None or maker.name not in shipped.mlir_facts()["transforms"]["ignore-zero"]:
        return False
    terms = [operand for operand in ops.operands(maker) if operand != total.old]
    return len(terms) == 1 and total.inputs <= _factors(terms[0])


def _factors(term: Value) -> set[Value]:
    maker = b.producer(term)
    if maker is None or maker.name not in shipped.mlir_facts()["transforms"]["keep-zero"]:
        return {term}
    return {factor for operand in ops.operands(maker) for factor in _factors(operand)}
