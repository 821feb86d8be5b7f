"""Marks the host's buffers that are not ours to free, since the source frees them or hands them over."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites import _effects, _flow, _host
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

# MLIR's own mark for a buffer that its deallocation is to leave alone.
MANUAL = "bufferization.manual_deallocation"
# On an outside function that took no memref in the source. A tensor is a value, so it cannot keep one's buffer.
KEEPS_NOTHING = "keeps_nothing"


class HandedOverBuffers(Rewrite, frozen=True):
    # Names or globs of the ops that take a buffer over.
    takers: tuple[str, ...] = msgspec.field(name="to")

    def apply(self, top: Op) -> None:
        borrowers = [op for op in ops.children(top, "func.func") if KEEPS_NOTHING in op.attributes]
        for op in _host.find(top, "memref.alloc", "memref.dealloc"):
            if op.name == "memref.dealloc" or self._is_handed_over(ops.result(op), list(map(ops.symbol, borrowers))):
                op.attributes[MANUAL] = ir.UnitAttr.get()
        for function in borrowers:
            del function.attributes[KEEPS_NOTHING]

    def _is_handed_over(self, buffer: Value, borrowers: Sequence[str]) -> bool:
        for alias, user in _flow.last_uses(buffer):
            is_stored = user.name.endswith(".store") and ops.operands(user)[0] == alias
            if is_stored or (ops.matching([user.name], self.takers) and _effects.callee(user) not in borrowers):
                return True
        return False
