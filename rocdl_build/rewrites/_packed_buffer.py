"""Reads and writes elements of under 8 bits that lie one after another, from the lowest bit of each byte up."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _storage
from rocdl_build.rewrites._bits import Bits
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Type, Value

# Names the location of an access to a byte whose other elements may belong to other threads.
SHARED_BYTE = "rocdl-build.shared-byte"


class PackedBuffer:
    """A position counts elements from the memref's aligned pointer, so a view needs no special care."""

    def __init__(self, buffer: Value) -> None:
        kind = ir.MemRefType(buffer.type)
        self.element, self.bits = kind.element_type, b.bit_width(kind.element_type)
        base_kind = ir.MemRefType.get([], self.element, memory_space=kind.memory_space)
        metadata = b.create(
            "memref.extract_strided_metadata", [base_kind] + [b.index()] * (1 + 2 * kind.rank), [buffer]
        )
        base, *numbers = ops.results(metadata)
        self._offset, *rest = map(Bits, numbers)
        self.sizes, self.strides = rest[: kind.rank], rest[kind.rank :]
        count = self._offset.like(1)
        for size in self.sizes:
            count *= size
        flat = ir.MemRefType.get([ir.ShapedType.get_dynamic_size()], b.integer(8), memory_space=kind.memory_space)
        # Their number is that of a dense buffer. Accesses do not look at it.
        self.bytes = b.reinterpreted(
            _storage.viewed_as(base, b.integer(8)), flat, sizes=[self._place(count + self._spare)[0].value]
        )

    @property
    def _spare(self) -> int:
        """Rounds a count of elements up to whole bytes."""
        return 7 // self.bits

    @property
    def can_straddle(self) -> bool:
        return 8 % self.bits != 0

    def position(self, indices: Sequence[Value]) -> Bits:
        position = self._offset
        for index, stride in zip(indices, self.strides, strict=True):
            position += Bits(index) * stride
        return position

    def load(self, position: Bits) -> Value:
        addresses, shift = self._bytes_of(position)
        word = shift.like(0)
        for number, address in enumerate(addresses):
            with _shared_byte():
                byte = b.value("memref.load", b.integer(8), self.bytes, address.value)
            word |= Bits(byte).resized(32) << 8 * number
        return (word >> shift).as_type(self.element)

    def store(self, position: Bits, item: Value) -> None:
        addresses, shift = self._bytes_of(position)
        others, own = ~(shift.like((1 << self.bits) - 1) << shift), Bits.of(item).resized(32) << shift
        for number, address in enumerate(addresses):
            for kind, word in (("andi", others), ("ori", own)):
                byte = (word >> 8 * number).resized(8).value
                with _shared_byte():
                    b.create("memref.atomic_rmw", [byte.type], [byte, self.bytes, address.value], kind=_atomic(kind))

    def update(self, position: Bits, change: Callable[[Value], Value]) -> Value:
        """Atomically, for elements that cannot straddle. Gives what the element was."""
        (address,), shift = self._bytes_of(position)
        shift = shift.resized(8)

        def of_byte(old: Value) -> Value:
            new = Bits.of(change((Bits(old) >> shift).as_type(self.element))).resized(8)
            return (Bits(old) & ~(shift.like((1 << self.bits) - 1) << shift) | new << shift).value

        return (Bits(_storage.swapping_loop(self.bytes, [address.value], of_byte)) >> shift).as_type(self.element)

    def starts_a_byte(self, position: Bits) -> Value:
        return self._place(position)[1].test("eq", 0).value

    def load_bytes(self, position: Bits, kind: ir.VectorType) -> Value:
        """For a row that starts a byte and ends one."""
        loaded = b.value("vector.load", self._as_bytes(kind), self.bytes, self._place(position)[0].value)
        return b.value("vector.bitcast", kind, loaded)

    def store_bytes(self, position: Bits, row: Value) -> None:
        packed = b.value("vector.bitcast", self._as_bytes(ir.VectorType(row.type)), row)
        b.create("vector.store", [], [packed, self.bytes, self._place(position)[0].value])

    def _as_bytes(self, kind: ir.VectorType) -> Type:
        return ir.VectorType.get([kind.shape[0] * self.bits // 8], b.integer(8))

    def _place(self, position: Bits) -> tuple[Bits, Bits]:
        """The byte, and the bit in it. Eight elements fill whole bytes, and counting by them cannot overflow."""
        bit = (position & 7) * self.bits
        return position.apply("shrsi", 3) * self.bits + (bit >> 3), bit & 7

    def _bytes_of(self, position: Bits) -> tuple[list[Bits], Bits]:
        """An element's first byte, its last if that can be another, and the bit at which it starts."""
        first, bit = self._place(position)
        addresses = [first, first + (bit + (self.bits - 1) >> 3)] if self.can_straddle else [first]
        return addresses, Bits(b.resize(bit.value, b.integer(32)))


def _shared_byte() -> ir.Location:
    return ir.Location.name(SHARED_BYTE, ir.Location.current)


def _atomic(kind: str) -> ir.Attribute:
    """The numbering changes between MLIR releases; the parser knows it."""
    model = ir.Operation.parse(
        "func.func @model(%x: i8, %m: memref<i8>) {"
        f"%r = memref.atomic_rmw {kind} %x, %m[] : (i8, memref<i8>) -> i8 return }}"
    )
    return ops.attributes(ops.children(model.operation)[0])["kind"]
