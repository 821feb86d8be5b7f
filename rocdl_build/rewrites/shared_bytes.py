"""Gives the accesses to single packed elements the weakest atomic ordering, which memref ops cannot say."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._packed_buffer import SHARED_BYTE
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.runtime.program import PARTIAL_STORE
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

# In LLVM's numbering.
_MONOTONIC = 2


class SharedBytes(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("llvm.load", "llvm.atomicrmw")

    def apply(self, module: Op) -> None:
        for op in ops.find(module, *self.triggers()):
            if not (isinstance(op.location, ir.NameLoc) and op.location.name_str == SHARED_BYTE):
                continue
            op.attributes["ordering"] = b.number(_MONOTONIC)
            op.attributes["alignment"] = b.number(1)
            if op.name == "llvm.load":
                # It is then an ordinary load, which a store to another element of the byte does not race with.
                op.attributes["syncscope"] = ir.StringAttr.get("wavefront")
            else:
                op.attributes[PARTIAL_STORE] = ir.UnitAttr.get()
