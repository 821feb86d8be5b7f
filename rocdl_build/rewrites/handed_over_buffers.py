"""Marks the host's buffers that are not ours to free, since the source frees them or hands them over."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites import _flow, _host
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

# MLIR's own mark for a buffer that its deallocation is to leave alone.
MANUAL = "bufferization.manual_deallocation"


class HandedOverBuffers(Rewrite, frozen=True):
    # Names or globs of the ops that take a buffer over.
    takers: tuple[str, ...] = msgspec.field(name="to")

    def triggers(self) -> Sequence[str]:
        return ("memref.alloc", "memref.dealloc")

    def apply(self, top: Op) -> None:
        for op in _host.find(top, *self.triggers()):
            if op.name == "memref.dealloc" or self._is_handed_over(ops.result(op)):
                op.attributes[MANUAL] = ir.UnitAttr.get()

    def _is_handed_over(self, buffer: Value) -> bool:
        for alias, user in _flow.last_uses(buffer):
            is_stored = user.name.endswith(".store") and ops.operands(user)[0] == alias
            if is_stored or ops.matching([user.name], self.takers):
                return True
        return False
