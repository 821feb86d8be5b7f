"""Gives gpu.dynamic_shared_memory the size that the launch asked for. Upstream says that it has none."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _flow as flow
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

# Where HSA's dispatch packet has a block's bytes of LDS, static and dynamic together.
_GROUP_SEGMENT_SIZE = 28
# They never look at the size.
_BLIND = ("memref.view", "memref.load", "memref.store", "memref.extract_aligned_pointer_as_index")


class DynamicLdsSize(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("gpu.dynamic_shared_memory",)

    def apply(self, module: Op) -> None:
        for op in ops.find(module, "gpu.dynamic_shared_memory"):
            if any(user.name not in _BLIND for user in flow.users(ops.result(op))):
                with b.before(op):
                    b.replace(op, _sized(b.value(op.name, ops.result(op).type)))


def _sized(memory: Value) -> Value:
    """Dynamic LDS comes last, so it reaches from its own address to the end."""
    start = b.value("memref.extract_aligned_pointer_as_index", b.index(), memory)
    size = b.arith("subi", b.resize(_all_lds_bytes(), b.index()), start)
    return b.value("memref.view", memory.type, memory, b.constant(0, b.index()), size)


def _all_lds_bytes() -> Value:
    pointer = ir.Type.parse("!llvm.ptr<4>")
    packet = b.value(
        "llvm.call_intrinsic",
        pointer,
        intrin=ir.StringAttr.get("llvm.amdgcn.dispatch.ptr"),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([0, 0]),
        op_bundle_sizes=ir.DenseI32ArrayAttr.get([]),
    )
    field = b.value(
        "llvm.getelementptr",
        pointer,
        packet,
        rawConstantIndices=ir.DenseI32ArrayAttr.get([_GROUP_SEGMENT_SIZE]),
        elem_type=ir.TypeAttr.get(b.integer(8)),
    )
    return b.value("llvm.load", b.integer(32), field)
