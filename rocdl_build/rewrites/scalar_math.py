"""Splits math on vectors into scalars, which is all that the device library takes."""

import functools
from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


def rewrite(module: Op, options: dict[str, Any]) -> None:
    """Splits `ops`, but not those in `except`, and only where the element type is in `from`, if given."""
    everything = ops.walk(module)
    names = {op.name for op in everything}
    names = ops.matching(names, options["ops"]) - set(options.get("except", ()))
    for op in [op for op in everything if op.name in names]:
        if "from" in options and str(b.element_type(op.operands[0].type)) not in options["from"]:
            continue
        parts = ["math.sin", "math.cos"] if op.name == "math.sincos" else [op.name]
        if len(parts) > 1 or isinstance(op.results[0].type, ir.VectorType):
            with b.before(op):
                values = [
                    b.per_element(functools.partial(_scalar, op, name), list(op.operands), op.results[0].type)
                    for name in parts
                ]
            b.replace(op, *values)


def _scalar(op: Op, name: str, *operands: Value) -> Value:
    return b.value(name, b.element_type(op.results[0].type), *operands, **dict(op.attributes.items()))
