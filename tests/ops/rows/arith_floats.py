"""Float arithmetic. tests/e2e/test_values_widths.py has more types and shapes, on fewer chips."""

from ops.rows import _floats as floats
from ops.rows._elementwise import ROW, table
from ops.rows._exact import MODES, WIDE

ROWS = [
    *(table(kind, floats.inputs(kind), floats.basic(kind) + floats.exact(kind) + floats.fused(kind)) for kind in WIDE),
    table("f32; every predicate", floats.inputs("f32"), floats.comparisons("f32")),
    *(table(f"vectors of {kind}", floats.inputs(kind), floats.basic(kind), shapes=(ROW,)) for kind in ("f16", "bf16")),
    table("f16; rounding modes", floats.inputs("f16"), floats.basic("f16", MODES[1:2]) + floats.fused("f16", MODES)),
    table("f32; fastmath", floats.tame_inputs("f32"), floats.fast("f32")),
    table("f4E2M1FN", floats.inputs("f4E2M1FN"), floats.basic("f4E2M1FN")),
]
