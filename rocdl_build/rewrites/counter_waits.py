"""amdgpu.memory_counter_wait where stores have a counter that upstream does not wait for, or a count does not fit."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._forms import number_in
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class CounterWaits(Rewrite, frozen=True):
    # The largest count of each counter.
    most: int
    # The assembly that waits for stores, less its count. With "", that is left to upstream.
    store_wait: str = ""

    def triggers(self) -> Sequence[str]:
        return ("amdgpu.memory_counter_wait",)

    def apply(self, module: Op) -> None:
        for op in ops.find(module, *self.triggers()):
            for counter in ("load", "store", "ds", "tensor"):
                if (number_in(op, counter) or 0) > self.most:
                    op.attributes[counter] = b.number(self.most, 32)
            if self.store_wait and (stores := number_in(op, "store")) is not None:
                del op.attributes["store"]
                with b.before(op):
                    b.create(
                        "llvm.inline_asm",
                        asm_string=ir.StringAttr.get(f"{self.store_wait} {stores}"),
                        constraints=ir.StringAttr.get("~{memory}"),
                        has_side_effects=ir.UnitAttr.get(),
                    )
