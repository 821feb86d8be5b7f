"""The float ops of math. tests/e2e/test_values_widths.py has more types and shapes, on fewer chips."""

from ops.rows import _floats as floats
from ops.rows._elementwise import table
from ops.rows._exact import WIDE

ROWS = [
    *(table(kind, floats.inputs(kind), floats.exact_math(kind)) for kind in WIDE),
    table("f32", floats.tame_inputs("f32"), floats.library("f32")),
]
