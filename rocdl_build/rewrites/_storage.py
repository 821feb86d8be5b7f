"""What the two layouts of narrow and odd elements share: the types that they concern, and the ops that touch them."""

from __future__ import annotations

import re
from collections.abc import Callable

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value

ATOMICS = ("memref.atomic_rmw", "memref.generic_atomic_rmw")
# The position of each op's memref, and that of the value which it stores, or gives for a lane that it skips.
_OPERANDS: dict[str, tuple[int, int | None]] = {
    "memref.load": (0, None),
    "memref.store": (1, 0),
    "vector.load": (0, None),
    "vector.store": (1, 0),
    "vector.maskedload": (0, -1),
    "vector.maskedstore": (0, -1),
    "vector.expandload": (0, -1),
    "vector.compressstore": (0, -1),
    "vector.gather": (0, -1),
    "vector.scatter": (0, -1),
    "vector.transfer_read": (0, None),
    "vector.transfer_write": (1, 0),
    "amdgpu.raw_buffer_load": (0, None),
    "amdgpu.raw_buffer_store": (1, 0),
    "memref.atomic_rmw": (1, 0),
    "memref.generic_atomic_rmw": (0, None),
}
ACCESSES = tuple(_OPERANDS)
_ARITH_OF_KIND = {"maxs": "maxsi", "maxu": "maxui", "mins": "minsi", "minu": "minui"}


class Access(msgspec.Struct, frozen=True):
    op: Op
    buffer_at: int
    data_at: int | None

    @classmethod
    def of(cls, op: Op) -> Access:
        buffer_at, data_at = _OPERANDS[op.name]
        if op.name == "vector.transfer_read":
            data_at = 1 + ir.ShapedType(ops.operands(op)[0].type).rank
        return cls(op, buffer_at, data_at)

    @property
    def buffer(self) -> Value:
        return ops.operands(self.op)[self.buffer_at]

    @property
    def element(self) -> Type:
        return b.element_type(self.buffer.type)

    @property
    def indices(self) -> list[Value]:
        return ops.operands(self.op)[self.buffer_at + 1 :][: ir.MemRefType(self.buffer.type).rank]

    @property
    def after_indices(self) -> list[Value]:
        return ops.operands(self.op)[self.buffer_at + 1 + len(self.indices) :]

    @property
    def data(self) -> Value:
        assert self.data_at is not None
        return ops.operands(self.op)[self.data_at]


def element_bits(kind: Type) -> int | None:
    """For a memref of integers or floats."""
    if isinstance(kind, ir.MemRefType | ir.UnrankedMemRefType):
        element = kind.element_type
        return element.width if isinstance(element, ir.IntegerType | ir.FloatType) else None
    return None


def slot_bits(bits: int) -> int:
    """The room that LLVM gives a scalar in an array."""
    return -(-bits // 64) * 64 if bits > 64 else max(1 << (bits - 1).bit_length(), 8)


def is_odd(kind: Type) -> bool:
    """Whether it is a scalar, or a vector or memref of scalars, that does not fill its room."""
    element = b.element_type(kind)
    return isinstance(element, ir.IntegerType | ir.FloatType) and slot_bits(element.width) != element.width


def viewed_as(buffer: Value, element: Type) -> Value:
    """The same pointers, offset, sizes and strides. A descriptor has no element type, so the cast comes to nothing."""
    old = ir.MemRefType(buffer.type)
    new = ir.MemRefType.get(old.shape, element, old.layout, old.memory_space)
    return b.value("builtin.unrealized_conversion_cast", new, buffer)


def atomic_kind(op: Op) -> str:
    """It is stored as a number, whose meaning changes between MLIR releases; the printer knows it."""
    return str(re.findall(r"atomic_rmw (\w+)", op.get_asm(use_local_scope=True, assume_verified=True))[0])


def updated(op: Op, old: Value) -> Value:
    """What an atomic op stores in place of `old`. It takes the body out of a generic one."""
    if op.name == "memref.atomic_rmw":
        kind, operand = atomic_kind(op), ops.operands(op)[0]
        return operand if kind == "assign" else b.arith(_ARITH_OF_KIND.get(kind, kind), old, operand)
    ops.body(op).arguments[0].replace_all_uses_with(old)
    *members, terminator = ops.children(op)
    for member in members:
        ir.InsertionPoint.current.insert(member.detach_from_parent())
    return ops.operands(terminator)[0]


def swapping_loop(buffer: Value, indices: b.Values, change: Callable[[Value], Value]) -> Value:
    """Changes an integer atomically, and gives what it was."""
    element = b.element_type(buffer.type)
    loop = ir.Operation.create("memref.generic_atomic_rmw", [element], [buffer, *indices], regions=1)
    block = b.add_block(loop, 0, [element])
    with ir.InsertionPoint(block):
        b.create("memref.atomic_yield", [], [change(block.arguments[0])])
    return ops.result(loop)
