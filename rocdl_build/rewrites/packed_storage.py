"""Packs memrefs whose elements have under 8 bits. Their types stay, and so do the signatures of functions."""

from __future__ import annotations

import math

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _packed_accesses, _storage
from rocdl_build.rewrites._bits import Bits
from rocdl_build.rewrites._packed_buffer import PackedBuffer
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._storage import Access
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Type, Value

_WAY_OUT = "use a memref of i8, or turn off pack-sub-byte"
_ALLOCATIONS = ("memref.alloc", "memref.alloca", "gpu.alloc", "memref.get_global")


class PackedStorage(Rewrite, frozen=True):
    # Globs of the ops that would find an element at the wrong address.
    refuse: tuple[str, ...]

    def apply(self, top: Op) -> None:
        for op in ops.find(top, "memref.copy"):
            if _takes_packed(op):
                _copy_by_elements(op)
        # First, while it still shows where a buffer comes from.
        for op in ops.find(top, "gpu.memcpy", "gpu.memset"):
            if _takes_packed(op):
                _move_bytes(op)
        for op in ops.walk(top):
            if op.name == "memref.global":
                _pack_global(op)
            elif op.name == "memref.get_global":
                _shrink(ops.result(op), ir.InsertionPoint.after(op))
            elif op.name == "gpu.func":
                for attribution in list(ops.body(op).arguments)[len(ops.argument_types(op)) :]:
                    _shrink(attribution, ir.InsertionPoint.at_block_begin(ops.body(op)))
        for op in [op for op in ops.walk(top) if _takes_packed(op)]:
            self._lower(op)

    def _lower(self, op: Op) -> None:
        if ops.matching([op.name], self.refuse):
            raise Refusal(op, f"{op.name} cannot address packed elements; {_WAY_OUT}")
        if op.name == "memref.assume_alignment":
            b.replace(op, ops.operands(op)[0])
        elif op.name == "memref.prefetch":
            op.erase()
        elif op.name in _storage.ACCESSES:
            access = Access.of(op)
            _require_strides(op, access.buffer)
            with b.before(op):
                b.replace(op, *_packed_accesses.lowered(access))


def _is_packed(kind: Type) -> bool:
    return (_storage.element_bits(kind) or 8) < 8


def _takes_packed(op: Op) -> bool:
    return any(_is_packed(each.type) for each in ops.operands(op))


def _require_strides(op: Op, buffer: Value) -> None:
    kind = buffer.type
    if not isinstance(kind, ir.MemRefType) or not (_is_dense(kind) or isinstance(kind.layout, ir.StridedLayoutAttr)):
        raise Refusal(op, f"{op.name} on packed elements needs a ranked memref with a strided layout; {_WAY_OUT}")


def _is_dense(kind: Type) -> bool:
    return isinstance(kind, ir.MemRefType) and b.is_row_major(kind)


def _bytes_for(kind: ir.MemRefType) -> ir.MemRefType:
    count = -(-math.prod(kind.shape) * b.bit_width(kind.element_type) // 8)
    return ir.MemRefType.get([count], b.integer(8), memory_space=kind.memory_space)


def _can_shrink(kind: Type) -> bool:
    return _is_packed(kind) and _is_dense(kind) and ir.MemRefType(kind).has_static_shape


def _shrink(buffer: Value, after: ir.InsertionPoint) -> None:
    """Makes it a buffer of bytes, and gives its users a view of the type that it had."""
    if not _can_shrink(buffer.type):
        return
    kind = ir.MemRefType(buffer.type)
    uses = [(use.owner, use.operand_number) for use in buffer.uses]
    buffer.set_type(_bytes_for(kind))
    with after, buffer.location:
        view = b.reinterpreted(_storage.viewed_as(buffer, kind.element_type), kind)
    for user, number in uses:
        user.operands[number] = view


def _pack_global(op: Op) -> None:
    kind, initial = ops.attribute(op, "type"), ops.attributes(op).get("initial_value")
    has_values = initial is not None and not isinstance(initial, ir.UnitAttr)
    if _is_packed(kind) and has_values and not (_can_shrink(kind) and isinstance(initial, ir.DenseElementsAttr)):
        raise Refusal(op, f"memref.global can be packed only from dense<...>, with the default layout; {_WAY_OUT}")
    if not _can_shrink(kind):
        return
    packed = _bytes_for(kind)
    op.attributes["type"] = ir.TypeAttr.get(packed)
    if initial is not None and has_values:
        data = _packed_bytes(_codes(initial, kind), b.bit_width(kind.element_type))
        op.attributes["initial_value"] = ir.Attribute.parse(f'dense<"0x{data.hex()}"> : tensor<{len(data)}xi8>')


def _codes(values: ir.Attribute, kind: ir.MemRefType) -> list[int]:
    """Each element's bits. The bindings show them only once a folder has made bytes of them."""
    holder = ir.Module.create()
    with ir.InsertionPoint(holder.body):
        codes = b.value("arith.constant", ir.DenseElementsAttr(values).type, value=values)
        if isinstance(kind.element_type, ir.FloatType):
            integers = ir.RankedTensorType.get(kind.shape, b.integer(kind.element_type.width))
            codes = b.value("arith.bitcast", integers, codes)
        widened = b.value("arith.extui", ir.RankedTensorType.get(kind.shape, b.integer(8)), codes)
        # A call, so that the result counts as used.
        b.create("func.call", [], [widened], callee=ir.FlatSymbolRefAttr.get("keep"))
    ops.run_passes("builtin.module(canonicalize)", holder.operation)
    dense = ir.DenseIntElementsAttr(ops.children(holder.operation, "arith.constant")[0].attributes["value"])
    return [int(dense[number]) for number in range(math.prod(kind.shape))]


def _packed_bytes(codes: list[int], bits: int) -> bytes:
    groups = (codes[start : start + 8] for start in range(0, len(codes), 8))
    words = (sum(code << bits * number for number, code in enumerate(group)) for group in groups)
    return b"".join(word.to_bytes(bits, "little") for word in words)[: -(-len(codes) * bits // 8)]


def _copy_by_elements(op: Op) -> None:
    source, destination = ops.operands(op)
    for buffer in (source, destination):
        _require_strides(op, buffer)

    def copy(indices: list[Value]) -> b.Values:
        if len(indices) == ir.MemRefType(source.type).rank:
            item = b.value("memref.load", b.element_type(source.type), source, *indices)
            b.create("memref.store", [], [item, destination, *indices])
            return []
        size = b.value("memref.dim", b.index(), source, b.constant(len(indices), b.index()))
        return b.counted_loop(b.constant(0, b.index()), size, [], lambda at: copy([*indices, at]))

    with b.before(op):
        copy([])
    op.erase()


def _move_bytes(op: Op) -> None:
    """The runtime copies and fills whole bytes."""
    *_, destination, source = operands = ops.operands(op)
    bits = b.bit_width(b.element_type(destination.type))
    buffers = [each for each in (destination, source) if _is_packed(each.type)]
    if not all(_is_dense(each.type) for each in buffers) or not _owns_its_last_byte(destination):
        raise Refusal(op, f"{op.name} of packed elements needs whole bytes, and the default layout; {_WAY_OUT}")
    if op.name == "gpu.memset" and 8 % bits:
        raise Refusal(op, f"gpu.memset cannot repeat {source.type} within a byte; {_WAY_OUT}")
    with b.before(op):
        op.operands[len(operands) - 2] = PackedBuffer(destination).bytes
        if op.name == "gpu.memcpy":
            op.operands[len(operands) - 1] = PackedBuffer(source).bytes
        else:
            op.operands[len(operands) - 1] = (Bits.of(source).resized(8) * (255 // (2**bits - 1))).value


def _owns_its_last_byte(buffer: Value) -> bool:
    kind, producer = ir.MemRefType(buffer.type), b.producer(buffer)
    known = math.prod(size for size in kind.shape if not ir.ShapedType.is_dynamic_size(size))
    return known * b.bit_width(kind.element_type) % 8 == 0 or (producer is not None and producer.name in _ALLOCATIONS)
