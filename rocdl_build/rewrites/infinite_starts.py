"""Runs a pass that lowers tosa, and lets each search for a largest or smallest float start from an infinity.

MLIR starts from the last finite number, which is then the maximum of a row of -inf.
"""

import math
from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class InfiniteStarts(Rewrite, frozen=True):
    pass_name: str = msgspec.field(name="pass")
    # The searches that it lowers.
    op_names: tuple[str, ...] = msgspec.field(name="ops")

    def triggers(self) -> Sequence[str]:
        return ("tosa.*",)

    def apply(self, function: Op) -> None:
        places = [op.location for op in ops.find(function, *self.op_names)]
        ops.run_passes(f"{function.name}({self.pass_name})", function)
        for op in ops.find(function, "arith.constant"):
            kind = ops.result(op).type
            # The narrower floats have no infinity.
            if op.location in places and isinstance(kind, ir.FloatType) and kind.width >= 16:
                start = ops.attribute(op, "value")
                if start and math.isfinite(start):
                    op.attributes["value"] = ir.FloatAttr.get(kind, math.copysign(math.inf, start))
