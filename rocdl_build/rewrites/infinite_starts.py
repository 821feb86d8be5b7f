"""Runs a pass that lowers tosa, and lets each search for a largest or smallest float start from an infinity.

MLIR starts from the last finite number, which is then the maximum of a row of -inf.
"""

import math
from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


class InfiniteStarts(Rewrite, frozen=True):
    pass_name: str = msgspec.field(name="pass")
    # The searches that it lowers.
    op_names: tuple[str, ...] = msgspec.field(name="ops")
    # Those that it lowers wrongly with `nan_mode = IGNORE`.
    cannot_ignore_nan: tuple[str, ...]

    def triggers(self) -> Sequence[str]:
        return ("tosa.*",)

    def apply(self, function: Op) -> None:
        for op in ops.find(function, *self.cannot_ignore_nan):
            is_of_floats = isinstance(b.element_type(ops.operands(op)[0].type), ir.FloatType)
            if is_of_floats and "IGNORE" in str(ops.attributes(op).get("nan_mode")):
                way_out = "use PROPAGATE, after a tosa.select that replaces each NaN"
                raise Refusal(op, f"MLIR lowers {op.name} wrongly with nan_mode = IGNORE; {way_out}")
        places = [op.location for op in ops.find(function, *self.op_names)]
        ops.run_passes(f"{function.name}({self.pass_name})", function)
        for op in ops.find(function, "arith.constant"):
            kind = ops.result(op).type
            # The narrower floats have no infinity.
            if op.location in places and isinstance(kind, ir.FloatType) and kind.width >= 16:
                start = ops.attribute(op, "value")
                if start and math.isfinite(start):
                    op.attributes["value"] = ir.FloatAttr.get(kind, math.copysign(math.inf, start))
