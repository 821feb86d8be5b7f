"""cf.assert as a trap. Upstream calls puts, which a kernel does not have."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.protocol import ASSERT_MARK
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


class TrapOnAssert(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("cf.assert",)

    def apply(self, module: Op) -> None:
        for op in ops.find(module, "cf.assert"):
            message = ir.StringAttr(op.attributes["msg"]).value_bytes.decode("utf-8", "replace")
            with b.before(op):
                trap_unless(ops.operands(op)[0], message, op.location)
            op.erase()


def trap_unless(condition: Value, message: str, location: ir.Location) -> None:
    # The code object has no room for the message. In the location, the simulator still finds it.
    with ir.Location.name(ASSERT_MARK + message, location):
        b.branch(condition, [], then=list, otherwise=_trap)


def _trap() -> b.Values:
    b.create("llvm.intr.trap")
    return []
