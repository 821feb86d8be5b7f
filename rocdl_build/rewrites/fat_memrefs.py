"""The memref ops that LLVM cannot lower on a fat raw buffer, whose pointer is a buffer resource and an offset."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _storage
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value

_CAST = "amdgpu.fat_raw_buffer_cast"
_ALLOCATIONS = ("memref.alloc", "memref.alloca", "memref.get_global")
_REFUSED = {
    **dict.fromkeys(_ALLOCATIONS, f"cannot make a fat raw buffer; use {_CAST} on global memory"),
    "memref.memory_space_cast": f"cannot make or undo a fat raw buffer; use {_CAST}, and keep its operand",
    "memref.extract_aligned_pointer_as_index": f"finds no address in a fat raw buffer; use the operand of {_CAST}",
}


class FatMemrefs(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return (*_REFUSED, _CAST, "memref.prefetch", "memref.atomic_rmw")

    def apply(self, module: Op) -> None:
        for op in ops.find(module, *self.triggers()):
            if not any(map(_is_fat, ops.operands(op) + ops.results(op))):
                continue
            if op.name in _REFUSED:
                raise Refusal(op, f"{op.name} {_REFUSED[op.name]}")
            if op.name == _CAST:
                if _is_fat(ops.operands(op)[0]):
                    raise Refusal(op, f"{_CAST} is given a fat raw buffer; cast the memref that it was made from")
            elif op.name == "memref.prefetch":
                op.erase()
            elif _storage.atomic_kind(op) == "assign" and isinstance(ops.result(op).type, ir.FloatType):
                _swap_as_integer(op)


def _is_fat(value: Value) -> bool:
    kind = value.type
    return isinstance(kind, ir.MemRefType | ir.UnrankedMemRefType) and "fat_raw_buffer" in str(kind.memory_space)


def _swap_as_integer(op: Op) -> None:
    new, buffer, *indices = ops.operands(op)
    integer = b.integer(b.bit_width(new.type))
    with b.before(op):
        bits = b.value("arith.bitcast", integer, new)
        old = b.value(op.name, integer, bits, _storage.viewed_as(buffer, integer), *indices, **ops.attributes(op))
        b.replace(op, b.value("arith.bitcast", new.type, old))
