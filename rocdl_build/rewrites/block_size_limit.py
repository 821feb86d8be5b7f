"""Lets a kernel of unknown block size take large blocks. Upstream silently compiles it for at most 256."""

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

_LIMITS = (
    "known_block_size",
    "rocdl.reqd_work_group_size",
    "rocdl.flat_work_group_size",
    "rocdl.max_flat_work_group_size",
)


class BlockSizeLimit(Rewrite, frozen=True):
    keeps_ops = True

    threads: int

    def apply(self, module: Op) -> None:
        for op in ops.children(module):
            if ops.is_kernel(op) and not any(name in op.attributes for name in _LIMITS):
                op.attributes["rocdl.flat_work_group_size"] = ir.StringAttr.get(f"1,{self.threads}")
