"""Conversions, and fp8. tests/e2e/test_values_conversions.py has more types and modes, on fewer chips."""

import numpy as np
from ops.rows import _floats as floats
from ops.rows._conversions import between, folding, integers_from, integers_to, scaling_row
from ops.rows._elementwise import ROW, table
from ops.rows._exact import FP8, MODES, SOFTWARE, WIDE
from ops.table import Row


def refused(name, form, arguments, body, refusal):
    return Row(name, form, arguments, body, on="", refusal=refusal)


ROWS = [
    between(WIDE, WIDE, MODES[:1]),
    between(["f32"], ["f16"]),
    between(["f32"], SOFTWARE, MODES[:1]),
    between(SOFTWARE, ["f32"], MODES[:1]),
    between(["f32"], ["f16", "bf16", "f4E2M1FN"], MODES[:1], shapes=(ROW,)),
    *(
        row
        for on, fp8 in FP8.items()
        for more in [{"on": on, "refusal": "this chip cannot convert f8"}]
        for row in (
            between(["f32", "f64"], fp8[:1], MODES[:2], **more),
            between([*fp8, "f32"], [*fp8, "f32"], MODES[:1], shapes=(ROW,), **more),
            table(fp8[0], floats.inputs(fp8[0]), floats.basic(fp8[0]), **more),
        )
    ),
    scaling_row("f4E2M1FN"),
    integers_to((32, 64), WIDE),
    integers_from(WIDE, (32, 64)),
    table("of constants", {"zero": ("f32", lambda: np.zeros(1, "f4"))}, list(folding())),
    refused(
        "arith.extf",
        "fp8 formats that no chip has",
        "%x: f8E3M4, %out: memref<f32>",
        "%y = arith.extf %x : f8E3M4 to f32\nmemref.store %y, %out[] : memref<f32>",
        "this chip cannot convert f8E3M4",
    ),
    refused(
        "arith.scaling_extf",
        "an fp8 scale",
        "%x: f4E2M1FN, %scale: f8E4M3FN, %out: memref<f32>",
        "%y = arith.scaling_extf %x, %scale : f4E2M1FN, f8E4M3FN to f32\nmemref.store %y, %out[] : memref<f32>",
        "cannot take a scale of f8E4M3FN",
    ),
    *(
        refused(
            "arith.extf",
            f"to {kind}",
            f"%x: f16, %out: memref<{stored}>",
            f"%y = arith.extf %x : f16 to {kind}\n%bits = arith.bitcast %y : {kind} to {stored}\n"
            f"memref.store %bits, %out[] : memref<{stored}>",
            refusal,
        )
        for kind, stored, refusal in [("f80", "i80", "cannot compute with f80"), ("tf32", "i19", "which LLVM lacks")]
    ),
]
