"""Refuses a gpu.alloc that MLIR's ROCm runtime cannot serve."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _flow as flow
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


class CheckDeviceAllocations(Rewrite, frozen=True):
    keeps_ops = True

    def triggers(self) -> Sequence[str]:
        return ("gpu.alloc",)

    def apply(self, top: Op) -> None:
        for op in ops.find(top, "gpu.alloc"):
            kind = ir.MemRefType(ops.results(op)[0].type)
            if not b.is_row_major(kind):
                raise Refusal(op, f"gpu.alloc cannot give the layout of {kind}; allocate without one, and take a view")
            if "hostShared" in op.attributes:
                _require_device_only(op)
                del op.attributes["hostShared"]


def _require_device_only(alloc: Op) -> None:
    for access in flow.accesses(ops.results(alloc)[0], into_kernels=False):
        if access.op.name not in ("gpu.memcpy", "gpu.memset"):
            raise Refusal(
                alloc,
                "gpu.alloc host_shared gets plain device memory from MLIR's ROCm runtime, and host code gives this "
                f"to {access.op.name}; use memref.alloc with gpu.host_register, or gpu.alloc with gpu.memcpy",
            )
