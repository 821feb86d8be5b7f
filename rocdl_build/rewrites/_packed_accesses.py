"""Loads, stores and atomics of every kind on a packed buffer, one element at a time where they must be."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _storage
from rocdl_build.rewrites._bits import Bits
from rocdl_build.rewrites._packed_buffer import PackedBuffer
from rocdl_build.rewrites._storage import Access
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Value

_MASKED = ("vector.maskedload", "vector.maskedstore")
_COMPACT = ("vector.expandload", "vector.compressstore")
_INDEXED = ("vector.gather", "vector.scatter")
_TRANSFERS = ("vector.transfer_read", "vector.transfer_write")


class _Lane(msgspec.Struct, frozen=True):
    # Its place in the vector, and its element's in the buffer.
    at: tuple[int, ...]
    position: Bits
    is_on: Bits | None


def lowered(access: Access) -> b.Values:
    """Builds what replaces the op, and gives its results."""
    op, buffer = access.op, PackedBuffer(access.buffer)
    position = buffer.position(access.indices)
    if op.name in _storage.ATOMICS:
        if buffer.can_straddle:
            cause = f"a packed {buffer.element} can lie in two bytes"
            raise Refusal(op, f"{op.name} cannot be atomic, since {cause}; use i8, or turn off pack-sub-byte")
        return [buffer.update(position, functools.partial(_storage.updated, op))]
    if op.name == "memref.load":
        return [buffer.load(position)]
    if op.name == "memref.store":
        buffer.store(position, access.data)
        return []
    kinds = [each.type for each in ops.results(op)]
    kind = ir.VectorType(kinds[0] if kinds else access.data.type)

    def by_lanes() -> b.Values:
        lanes = _lanes(access, buffer, position, kind)
        if kinds:
            return [b.value("vector.from_elements", kind, *(_load(access, buffer, lane) for lane in lanes))]
        for lane in lanes:
            _store(access, buffer, lane)
        return []

    def by_bytes() -> b.Values:
        if kinds:
            return [buffer.load_bytes(position, kind)]
        buffer.store_bytes(position, access.data)
        return []

    if op.name in ("vector.load", "vector.store") and kind.rank == 1 and kind.shape[0] * buffer.bits % 8 == 0:
        return b.branch(buffer.starts_a_byte(position), kinds, by_bytes, by_lanes)
    return by_lanes()


def _lanes(access: Access, buffer: PackedBuffer, start: Bits, kind: ir.VectorType) -> Iterator[_Lane]:
    name, rest = access.op.name, access.after_indices
    for at in itertools.product(*map(range, kind.shape)):
        if name in _TRANSFERS:
            yield _transferred(access, buffer, start, at)
        elif name in _INDEXED:
            index = _element(rest[0], at)
            index = index if index.type == b.index() else b.value("arith.index_cast", b.index(), index)
            yield _Lane(at, start + Bits(index) * buffer.strides[-1], Bits(_element(rest[1], at)))
        elif name in _COMPACT:
            is_on = Bits(_element(rest[0], at))
            yield _Lane(at, start, is_on)
            start = start.unless(is_on, start + buffer.strides[-1])
        else:
            position = start
            for step, stride in zip(reversed(at), reversed(buffer.strides), strict=False):
                position += stride * step
            yield _Lane(at, position, Bits(_element(rest[0], at)) if name in _MASKED else None)


def _transferred(access: Access, buffer: PackedBuffer, position: Bits, at: tuple[int, ...]) -> _Lane:
    op = access.op
    if len(at) > 1:
        raise Refusal(op, f"{op.name} of packed elements must have one dimension here; transfer each row")
    masks = [each for each in access.after_indices if isinstance(each.type, ir.VectorType)]
    is_on, axes = None, ops.attribute(op, "permutation_map").results
    if at and isinstance(axes[0], ir.AffineDimExpr):
        axis = axes[0].position
        position += buffer.strides[axis] * at[0]
        is_on = (Bits(access.indices[axis]) + at[0]).test("slt", buffer.sizes[axis])
    if masks:
        is_wanted = Bits(_element(masks[0], at if is_on else (0,) * ir.VectorType(masks[0].type).rank))
        is_on = is_on & is_wanted if is_on else is_wanted
    return _Lane(at, position, is_on)


def _load(access: Access, buffer: PackedBuffer, lane: _Lane) -> Value:
    if lane.is_on is None:
        return buffer.load(lane.position)
    otherwise = _element(access.data, lane.at) if isinstance(access.data.type, ir.VectorType) else access.data
    return b.branch(lane.is_on.value, [buffer.element], lambda: [buffer.load(lane.position)], lambda: [otherwise])[0]


def _store(access: Access, buffer: PackedBuffer, lane: _Lane) -> None:
    def store() -> b.Values:
        buffer.store(lane.position, _element(access.data, lane.at))
        return []

    if lane.is_on is None:
        store()
    else:
        b.branch(lane.is_on.value, [], store)


def _element(vector: Value, at: tuple[int, ...]) -> Value:
    position = ir.DenseI64ArrayAttr.get(list(at))
    return b.value("vector.extract", b.element_type(vector.type), vector, static_position=position)
