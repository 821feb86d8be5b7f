"""Puts a value behind a cast that no pattern can see through, and takes such casts out again."""

from __future__ import annotations

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

CAST = "builtin.unrealized_conversion_cast"


def hidden(value: Value, mark: str, also_uses: Value | None = None) -> Value:
    """Builds it at the insertion point. With only one operand, the cast would fold away."""
    return b.value(CAST, value.type, value, value if also_uses is None else also_uses, **{mark: ir.UnitAttr.get()})


def reveal(holder: Op, mark: str) -> None:
    for op in ops.find(holder, CAST):
        if mark in op.attributes:
            b.replace(op, ops.operands(op)[0])
