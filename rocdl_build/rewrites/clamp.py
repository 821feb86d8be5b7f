"""math.clampf, as v_med3 for the types that have it and as min and max for the rest."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._float_ops import min_and_max
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op, Value


class Clamp(Rewrite, frozen=True):
    # Element types whose clamps stay for a later step.
    leave: tuple[str, ...] = ()
    # Element types whose clamps become v_med3.
    med3: tuple[str, ...] = ()

    def triggers(self) -> Sequence[str]:
        return ("math.clampf",)

    def apply(self, anchor: Op) -> None:
        for op in ops.find(anchor, "math.clampf"):
            source, low, high = ops.operands(op)
            element = str(b.element_type(source.type))
            if element in self.leave:
                continue
            with b.before(op):
                if element in self.med3:
                    b.replace(op, b.per_element(_median, [source, low, high], source.type))
                else:
                    b.replace(op, min_and_max(op))


def _median(*operands: Value) -> Value:
    return b.value("rocdl.fmed3", operands[0].type, *operands)
