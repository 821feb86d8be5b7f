"""A kernel has no heap: workgroup buffers become LDS, and other allocations become private memory."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._escapes import can_meet_itself, is_in_recursion, reaches_the_next_trip
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op

_WORKGROUP_SPACES = (b.WORKGROUP_SPACE, "3 : i64", "3 : i32")
_PRIVATE_SPACES = ("None", "#gpu.address_space<private>", "5 : i64", "5 : i32")
_OUTLIVES = (
    "and this one can still be in use the next time; allocate one buffer at the top of the kernel, and use views of it"
)


class StaticBuffers(Rewrite, frozen=True):
    # The least alignment of a workgroup buffer, in bytes.
    alignment: int

    def triggers(self) -> Sequence[str]:
        return ("memref.alloc", "memref.alloca", "memref.dealloc", "memref.get_global")

    def apply(self, module: Op) -> None:
        _check_globals(module)
        for op in ops.find(module, "memref.dealloc"):
            op.erase()
        for op in ops.find(module, "memref.alloc", "memref.alloca"):
            kind = ir.MemRefType(ops.result(op).type)
            if str(kind.memory_space) in _WORKGROUP_SPACES:
                self._make_shared(module, op, kind)
            elif op.name == "memref.alloc":
                _make_private(op, kind)
            else:
                _hoist(op)

    def _make_shared(self, module: Op, op: Op, kind: ir.MemRefType) -> None:
        _require_static_size(op, "workgroup memory (gpu.dynamic_shared_memory can)")
        if can_meet_itself(op) or is_in_recursion(op, module):
            raise Refusal(op, f"a workgroup buffer is the same each time that its op runs, {_OUTLIVES}")
        alignment = max(ops.integer_attribute(op, "alignment", 1), self.alignment, _vector_bytes(kind))
        with b.before(op):
            b.replace(op, b.workgroup_buffer(module, kind, alignment))


def _check_globals(module: Op) -> None:
    used = {ops.attribute(op, "name") for op in ops.find(module, "memref.get_global")}
    for op in ops.children(module, "memref.global"):
        has_value = isinstance(ops.attributes(op).get("initial_value"), ir.DenseElementsAttr)
        if ops.symbol(op) in used and has_value and b.is_workgroup_memory(ops.attribute(op, "type")):
            raise Refusal(op, "LDS cannot start with a value; write `uninitialized`, and fill it in the kernel")


def _make_private(op: Op, kind: ir.MemRefType) -> None:
    _require_static_size(op, "a kernel, which has no heap")
    if str(kind.memory_space) not in _PRIVATE_SPACES:
        raise Refusal(op, "a kernel has no heap, and this buffer cannot be private; pass it in as an argument")
    if can_meet_itself(op):
        raise Refusal(op, f"a kernel has no heap, so a buffer is the same each time that its op runs, {_OUTLIVES}")
    with ir.InsertionPoint(_first_of_function(op)), op.location:
        b.replace(op, b.value("memref.alloca", kind, **ops.attributes(op)))


def _hoist(alloca: Op) -> None:
    if reaches_the_next_trip(alloca):
        raise Refusal(alloca, f"a memref.alloca ends with its trip of the loop, {_OUTLIVES}")
    if ops.operands(alloca) or can_meet_itself(alloca):
        return
    first = _first_of_function(alloca)
    if alloca != first:
        alloca.move_before(first)


def _require_static_size(op: Op, where: str) -> None:
    if ops.operands(op):
        raise Refusal(op, f"{op.name} cannot have a dynamic size in {where}; give it a static size")


def _first_of_function(op: Op) -> Op:
    """An allocation anywhere else would grow the stack on each trip of a loop."""
    return ops.children(ops.enclosing(op, "gpu.func", "func.func", "llvm.func"))[0]


def _vector_bytes(kind: ir.MemRefType) -> int:
    """For a buffer of vectors, the size of a vector's row, rounded up to a power of two."""
    element = kind.element_type
    if not isinstance(element, ir.VectorType) or element.rank == 0:
        return 1
    size = element.shape[-1] * b.bit_width(element.element_type, default=64) // 8
    return 1 << max(size - 1, 0).bit_length()
