"""Accesses to elements such as i1, i4 and i24, as accesses to the whole integers that they lie in.

LLVM gives each such scalar a slot of its own, but packs a vector of them bit by bit.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _storage
from rocdl_build.rewrites._bits import Bits, shaped_like
from rocdl_build.rewrites._float_ops import is_narrow
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._storage import Access, is_odd
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Type

_WIDEST_ATOMIC = 64


class ElementSlots(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return (*_storage.ACCESSES, "vector.type_cast", "amdgpu.*")

    def apply(self, top: Op) -> None:
        names = ops.matching((op.name for op in ops.walk(top)), self.triggers())
        for op in ops.find(top, *names):
            if op.name in _storage.ATOMICS:
                _lower_atomic(Access.of(op))
            elif op.name in _storage.ACCESSES:
                _widen(Access.of(op))
            elif op.name == "amdgpu.fat_raw_buffer_cast":
                _widen_cast(op)
            else:
                _refuse_if_it_packs(op)


def _slot(element: Type) -> Type:
    return b.integer(_storage.slot_bits(b.bit_width(element)))


def _widen(access: Access) -> None:
    if not (isinstance(access.buffer.type, ir.MemRefType) and is_odd(access.element)):
        return
    if isinstance(access.element, ir.VectorType):
        return
    op, element, slot = access.op, access.element, _slot(access.element)
    with b.before(op):
        operands = ops.operands(op)
        operands[access.buffer_at] = _storage.viewed_as(access.buffer, slot)
        if access.data_at is not None:
            operands[access.data_at] = Bits.of(access.data).as_type(slot)
        kinds = [shaped_like(each.type, slot) for each in ops.results(op)]
        loaded = ops.results(b.create(op.name, kinds, operands, **ops.attributes(op)))
        b.replace(op, *(Bits(each).as_type(element) for each in loaded))


def _lower_atomic(access: Access) -> None:
    op, element = access.op, access.element
    if not (is_odd(element) or is_narrow(element)):
        return
    slot = _slot(element)
    if b.bit_width(slot) > _WIDEST_ATOMIC:
        raise Refusal(op, f"{op.name} cannot change {element} at once; use a type of up to {_WIDEST_ATOMIC} bits")
    with b.before(op):
        found = _storage.swapping_loop(
            _storage.viewed_as(access.buffer, slot),
            access.indices,
            lambda old: Bits.of(_storage.updated(op, Bits(old).as_type(element))).as_type(slot),
        )
        b.replace(op, Bits(found).as_type(element))


def _widen_cast(op: Op) -> None:
    """It works out the buffer's bytes from the element's width."""
    source, *rest = ops.operands(op)
    old = ir.MemRefType(ops.result(op).type)
    if _storage.element_bits(old) and is_odd(old):
        slot = _slot(old.element_type)
        new = ir.MemRefType.get(old.shape, slot, old.layout, old.memory_space)
        with b.before(op):
            fat = b.value(op.name, new, _storage.viewed_as(source, slot), *rest, **ops.attributes(op))
            b.replace(op, _storage.viewed_as(fat, old.element_type))


def _refuse_if_it_packs(op: Op) -> None:
    buffers = [each for each in ops.operands(op) if _storage.element_bits(each.type) and is_odd(each.type)]
    if not buffers:
        return
    if op.name == "vector.type_cast":
        producer = b.producer(buffers[0])
        if producer is not None and producer.name == "memref.alloca" and len(list(buffers[0].uses)) == 1:
            return  # nothing else sees the scalars
        way_out = "use vector.transfer_read and transfer_write"
    else:
        named = [each.value for each in ops.attributes(op).values() if isinstance(each, ir.TypeAttr)]
        if not any(isinstance(kind, ir.VectorType) and is_odd(kind) for kind in named + list(op.results.types)):
            return
        way_out = "keep the packed data in a memref of i8"
    element = b.element_type(buffers[0].type)
    room = f"each has {b.bit_width(_slot(element))} bits in this memref"
    raise Refusal(op, f"{op.name} takes elements of {element} as packed, but {room}; {way_out}")
