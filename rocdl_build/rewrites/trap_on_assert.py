"""cf.assert as a trap. Upstream calls puts and abort, which a kernel does not have."""

from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops


def rewrite(module: ops.Op, options: dict[str, Any]) -> None:
    for op in ops.find(module, "cf.assert"):
        with b.before(op):
            b.branch(op.operands[0], [], tuple, lambda: list(b.create("llvm.intr.trap").results))
        op.erase()
