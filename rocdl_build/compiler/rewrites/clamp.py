"""math.clampf, as v_med3 for the types that have it and as min and max for the rest."""

from typing import Any

from rocdl_build.compiler import ops
from rocdl_build.compiler.rewrites import _build as b


def rewrite(module: ops.Op, options: dict[str, Any]) -> None:
    has_med3 = options["med3"] and "med3" in options["has"]
    for op in ops.find(module, "math.clampf"):
        source, low, high = op.operands
        scalar = b.element_type(source.type)
        with b.before(op):
            if has_med3 and str(scalar) in options["med3-types"]:
                b.replace(op, b.per_element(_median, [source, low, high], source.type))
            else:
                b.replace(op, b.arith("maximumf", b.arith("minimumf", source, high), low))


def _median(*operands: ops.Value) -> ops.Value:
    return b.value("rocdl.fmed3", operands[0].type, *operands)
