"""Recognises a linalg.generic that multiplies matrices."""

from __future__ import annotations

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._generic import Generic
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

_ARITHMETIC = (("arith.addf", "arith.mulf"), ("arith.addi", "arith.muli"))
_WIDENINGS = ("arith.extf", "arith.extsi", "arith.extui")


class Matmul(msgspec.Struct, frozen=True):
    # By loop: "m", "n" and "k" once each, and "batch0" and so on for the rest.
    names: dict[int, str]
    is_unsigned: bool


def as_matmul(generic: Generic) -> Matmul | None:
    if (len(generic.inputs), len(generic.outputs)) != (2, 1):
        return None
    widening, names = _widening(generic), _loop_names(generic)
    if widening is None or names is None:
        return None
    return Matmul(names, is_unsigned=widening == "arith.extui")


def _widening(generic: Generic) -> str | None:
    """The op that widens both factors, or "", if the body adds their product to the output and does nothing else."""
    left, right, total = generic.arguments
    is_number = all(isinstance(each.type, ir.IntegerType | ir.FloatType) for each in generic.arguments)
    if (
        not is_number
        or left.type != right.type
        or not {b.bit_width(left.type), b.bit_width(total.type)} <= {8, 16, 32, 64}
    ):
        return None
    members = ops.children(generic.op)[:-1]
    if len(members) not in (2, 4):
        return None
    *widenings, product, addition = members
    factors = {_unwidened(factor) for factor in ops.operands(product)}
    kinds = {op.name for op in widenings}
    if (addition.name, product.name) not in _ARITHMETIC or len(kinds) > 1 or not kinds <= set(_WIDENINGS):
        return None
    is_sum = set(ops.operands(addition)) == {total, ops.result(product)} and generic.yielded == ops.results(addition)
    is_plain = not any("roundingmode" in op.attributes for op in members)
    return next(iter(kinds), "") if is_sum and is_plain and factors == {left, right} else None


def _unwidened(factor: Value) -> Value:
    op: Op | None = b.producer(factor)
    return ops.operands(op)[0] if op is not None and op.name in _WIDENINGS else factor


def _loop_names(generic: Generic) -> dict[int, str] | None:
    if any(None in axes or len(set(axes)) != len(axes) for axes in generic.axes):
        return None
    left, right, output = ([loop for loop in axes if loop is not None] for axes in generic.axes)
    summed = [loop for loop, is_parallel in enumerate(generic.is_parallel) if not is_parallel]
    # With a single row or column it is better done as a reduction.
    longer = [loop for loop in output if generic.fixed_size(loop) != 1]
    rows = [loop for loop in longer if loop in left and loop not in right]
    columns = [loop for loop in longer if loop in right and loop not in left]
    if len(summed) != 1 or summed[0] in output or summed[0] not in set(left) & set(right) or not rows or not columns:
        return None
    batch = [loop for loop in output if loop not in (rows[-1], columns[-1])]
    names = {loop: f"batch{number}" for number, loop in enumerate(batch)}
    return names | {rows[-1]: "m", columns[-1]: "n", summed[0]: "k"}
