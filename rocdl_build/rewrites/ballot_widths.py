"""A ballot has a bit for each lane: a narrower result is refused, and a wider one is filled with zeros."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op

# The back end takes these by itself.
_REGISTER_WIDTHS = (32, 64)


class BallotWidths(Rewrite, frozen=True):
    wave_size: int

    def triggers(self) -> Sequence[str]:
        return ("gpu.ballot", "rocdl.ballot")

    def apply(self, module: Op) -> None:
        for op in ops.find(module, *self.triggers()):
            kind = ops.result(op).type
            width = b.bit_width(kind, default=0)
            if width < self.wave_size:
                cause = f"{op.name} gives {width} bits, and a wave has {self.wave_size} lanes"
                raise Refusal(op, f"{cause}; ask for an i64, which holds any wave")
            if width not in _REGISTER_WIDTHS:
                with b.before(op):
                    b.replace(op, b.resize(b.value(op.name, b.integer(self.wave_size), *ops.operands(op)), kind))
