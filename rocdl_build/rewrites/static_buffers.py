"""A kernel has no heap: workgroup buffers become LDS, and other allocations become private memory."""

from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value

_WORKGROUP_SPACES = (b.WORKGROUP_SPACE, "3 : i64", "3 : i32")
_PRIVATE_SPACES = ("None", "#gpu.address_space<private>", "5 : i64", "5 : i32")


def rewrite(module: Op, options: dict[str, Any]) -> None:
    for op in ops.find(module, "memref.dealloc"):
        op.erase()
    for op in ops.find(module, "memref.alloc", "memref.alloca"):
        kind = op.result.type
        is_shared = str(kind.memory_space) in _WORKGROUP_SPACES
        if op.name == "memref.alloca" and not is_shared:
            if not op.operands and not _escapes(op.result) and op != (first := _first_of_function(op)):
                op.move_before(first)
            continue
        if op.operands:
            where = "workgroup memory (gpu.dynamic_shared_memory can)" if is_shared else "a kernel, which has no heap"
            raise Refusal(op, f"{op.name} cannot have a dynamic size in {where}; give it a static size")
        if is_shared:
            alignment = max(ops.attribute(op, "alignment", 1), options["alignment"], _vector_bytes(kind))
            with b.before(op):
                b.replace(op, b.workgroup_buffer(module, kind, alignment))
        elif str(kind.memory_space) not in _PRIVATE_SPACES or _escapes(op.result):
            raise Refusal(op, "a kernel has no heap, and this buffer cannot be private; pass it in as an argument")
        else:
            with ir.InsertionPoint(_first_of_function(op)), op.location:
                b.replace(op, b.value("memref.alloca", kind, **dict(op.attributes.items())))


def _first_of_function(op: Op) -> Op:
    """An allocation anywhere else would grow the stack on each trip of a loop."""
    return ops.children(ops.enclosing(op, "gpu.func", "func.func", "llvm.func"))[0]


def _vector_bytes(kind: ops.Type) -> int:
    element = kind.element_type
    if not isinstance(element, ir.VectorType) or not element.rank:
        return 1
    size = element.shape[-1] * getattr(element.element_type, "width", 64) // 8
    return 1 << max(size - 1, 0).bit_length()


def _escapes(buffer: Value) -> bool:
    """Whether the buffer, or a view of it, can outlive the block that made it."""
    for use in buffer.uses:
        user = use.owner.operation
        if user.has_trait(ir.IsTerminatorTrait):
            return True
        if any(_escapes(result) for result in user.results if isinstance(result.type, ir.MemRefType)):
            return True
    return False
