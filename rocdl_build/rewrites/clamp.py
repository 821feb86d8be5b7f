"""math.clampf, as v_med3 for the types that have it and as min and max for the rest."""

from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops


def rewrite(module: ops.Op, options: dict[str, Any]) -> None:
    """Clamps of the types in `leave` stay for a later step; those in `med3` become v_med3."""
    for op in ops.find(module, "math.clampf"):
        source, low, high = op.operands
        scalar = str(b.element_type(source.type))
        if scalar in options.get("leave", ()):
            continue
        with b.before(op):
            if scalar in options.get("med3", ()):
                b.replace(op, b.per_element(_median, [source, low, high], source.type))
            else:
                b.replace(op, b.arith("maximumf", b.arith("minimumf", source, high), low))


def _median(*operands: ops.Value) -> ops.Value:
    return b.value("rocdl.fmed3", operands[0].type, *operands)
