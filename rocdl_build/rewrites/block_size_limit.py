"""Lets a kernel of unknown block size take large blocks. Upstream silently compiles it for at most 256."""

from typing import Any

from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir

_LIMITS = (
    "known_block_size",
    "rocdl.reqd_work_group_size",
    "rocdl.flat_work_group_size",
    "rocdl.max_flat_work_group_size",
)


def rewrite(module: ops.Op, options: dict[str, Any]) -> None:
    for op in ops.children(module):
        if ops.is_kernel(op) and not any(name in op.attributes for name in _LIMITS):
            op.attributes["rocdl.flat_work_group_size"] = ir.StringAttr.get(f"1,{options['threads']}")
