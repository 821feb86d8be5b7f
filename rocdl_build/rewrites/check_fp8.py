"""Stops at arithmetic on an 8-bit float format that the chip lacks. Moving such values is always fine."""

from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Refusal


def rewrite(module: ops.Op, options: dict[str, Any]) -> None:
    for op in ops.find(module, *options["ops"]):
        for value in (*op.operands, *op.results):
            name = str(b.element_type(value.type))
            if name.startswith(("f8E4", "f8E5", "f8E3")) and name not in options["formats"]:
                offered = f"it has {' and '.join(options['formats'])}" if options["formats"] else "it has no fp8"
                raise Refusal(op, f"this chip cannot convert {name}; {offered}")
