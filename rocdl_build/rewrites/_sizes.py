"""The sizes of each launch, as far as they are constant."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import msgspec

from rocdl_build.plan.pass_text import nested
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._launch import BLOCK, GRID, LDS, Launch, host_code, launches
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value


class Sizes(msgspec.Struct, frozen=True):
    # None where only the run decides.
    grid: list[int | None]
    block: list[int | None]
    lds: int | None

    @classmethod
    def of(cls, launch: Launch) -> Sizes:
        grid, block, lds = (list(map(known, launch.operands(groups))) for groups in (GRID, BLOCK, LDS))
        return cls(grid, block, lds[0] if lds else 0)

    @property
    def are_constant(self) -> bool:
        return None not in (*self.grid, *self.block, self.lds)


def known(value: Value) -> int | None:
    op = b.producer(value)
    if op is None or op.name not in ("arith.constant", "index.constant", "llvm.mlir.constant"):
        return None
    return ops.integer_attribute(op, "value") if isinstance(op.attributes["value"], ir.IntegerAttr) else None


def check_launches(top: Op, folding: Sequence[str], objection: Callable[[Launch], str | None]) -> None:
    """Judges a copy of the host code, after the `folding` passes. They also drop the launches that never run."""
    copy = ir.Module.create()
    for part in host_code(top):
        part.clone(ip=ir.InsertionPoint(copy.body))
    ops.run_passes(nested([((), name) for name in folding]), copy.operation)
    for launch in launches(copy.operation):
        if cause := objection(launch):
            raise Refusal(launch.op, f"this launch cannot succeed: {cause}")
