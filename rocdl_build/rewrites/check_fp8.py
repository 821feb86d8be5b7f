"""Stops at arithmetic on an 8-bit float format that the chip lacks. Moving such values is always fine."""

from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.spec.chip_ops import show_chips
from rocdl_build.spec.chips import chip_table
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


class CheckFp8(Rewrite, frozen=True):
    keeps_ops = True

    op_names: tuple[str, ...] = msgspec.field(name="ops")
    # The formats that the chip has.
    formats: tuple[str, ...]
    # The ops that the option emulate-fp8 would have lowered.
    emulated: tuple[str, ...] = ()

    def triggers(self) -> Sequence[str]:
        return self.op_names

    def apply(self, module: Op) -> None:
        for op in ops.find(module, *self.op_names):
            for value in ops.operands(op) + ops.results(op):
                name = str(b.element_type(value.type))
                if name.startswith(("f8E4", "f8E5", "f8E3")) and name not in self.formats:
                    offered = " and ".join(self.formats) or "no fp8"
                    way_out = "; emulate-fp8 = true does it in software" if op.name in self.emulated else ""
                    raise Refusal(op, f"this chip cannot convert {name}; it has {offered}{_who_has(name)}{way_out}")


def _who_has(name: str) -> str:
    chips = show_chips([chip.name for chip in chip_table().values() if name in chip.fp8])
    return f"; {name} is only on {chips}" if chips else ""
