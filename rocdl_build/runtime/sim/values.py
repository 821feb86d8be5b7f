"""Conversions between values, their signed forms and their bytes. `types` says how a value is held."""

from typing import Any

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.types import Type, integer

# An array, or a tuple of values.
Value = Any
# A NaN in every float format of 16 bits or more, and a large number as an integer.
_GARBAGE = np.array([0xF5, 0x7F], np.uint8)


def garbage_bytes(size: int) -> Array:
    return np.tile(_GARBAGE, -(-size // 2))[:size]


def garbage(kind: Type) -> Value:
    return filled(kind, garbage_bytes(kind.size))


def zero(kind: Type) -> Value:
    return filled(kind, np.zeros(kind.size, np.uint8))


def filled(kind: Type, data: Array) -> Value:
    """The same bytes for all threads."""
    if kind.kind == "aggregate":
        # Member by member, so that it serves a buffer resource too.
        return tuple(filled(member, data[offset : offset + member.size]) for offset, member in kind.parts())
    return from_bytes(data[None], kind)


def wrapped(numbers: Array, kind: Type) -> Array:
    """Integers of any dtype, cut to the width of `kind`."""
    if numbers.dtype == object or kind.bits > 64:
        return np.asarray(numbers.astype(object) & (1 << kind.bits) - 1).astype(kind.dtype)
    numbers = numbers.astype(kind.dtype, copy=False)
    return numbers if kind.bits == kind.dtype.itemsize * 8 else numbers & (1 << kind.bits) - 1


def signed(numbers: Array, kind: Type) -> Array:
    if kind.bits > 64:
        return np.where(numbers >> kind.bits - 1 != 0, numbers - (1 << kind.bits), numbers)
    spare, dtype = numbers.itemsize * 8 - kind.bits, f"i{numbers.itemsize}"
    return (numbers << spare).view(dtype) >> spare if spare else numbers.view(dtype)


def merged(mask: Array, new: Value, old: Value) -> Value:
    """`new` where the mask is set. The mask is one for each thread, or one for each lane of a vector."""
    if isinstance(new, tuple):
        return tuple(merged(mask, *pair) for pair in zip(new, old, strict=True))
    if new is old:
        return new
    return np.where(mask[:, None] if new.ndim > mask.ndim else mask, new, old)


def spread(value: Array, threads: int) -> Array:
    """With a row for each thread. The result is not to be written to."""
    return value if len(value) == threads else np.broadcast_to(value, (threads, *value.shape[1:]))


def to_bytes(value: Value, kind: Type) -> Array:
    """One row of `kind.size` bytes for each row of the value."""
    if kind.kind == "aggregate":
        _refuse_resource(kind)
        parts = [(offset, to_bytes(item, member)) for (offset, member), item in zip(kind.parts(), value, strict=True)]
        data = np.tile(garbage_bytes(kind.size), (max((len(part) for _, part in parts), default=1), 1))
        for offset, part in parts:
            data[:, offset : offset + part.shape[1]] = part
        return data
    if kind.bits in (8, 16, 32, 64):
        exact = value.astype(np.uint32) if kind.kind == "pointer" and kind.bits == 32 else value
        return np.ascontiguousarray(exact).reshape(len(value), -1).view(np.uint8)
    # Other widths are packed bit by bit, the first element lowest.
    bits = np.stack([value >> position & 1 for position in range(kind.bits)], axis=-1).astype(np.uint8)
    return np.packbits(bits.reshape(len(value), -1), axis=1, bitorder="little")


def from_bytes(data: Array, kind: Type) -> Value:
    if kind.kind == "aggregate":
        _refuse_resource(kind)
        return tuple(from_bytes(data[:, offset : offset + member.size], member) for offset, member in kind.parts())
    shape = (len(data), *kind.shape)
    if kind.bits in (8, 16, 32, 64):
        stored = integer(kind.bits).dtype if kind.kind == "pointer" else kind.dtype
        return np.ascontiguousarray(data).view(stored).reshape(shape).astype(kind.dtype, copy=False)
    bits = np.unpackbits(data, axis=1, count=kind.bits * (kind.lanes or 1), bitorder="little")
    bits = bits.reshape(*shape, kind.bits).astype(kind.dtype)
    return sum(bits[..., position] << position for position in range(kind.bits))


def bitcast(value: Value, old: Type, new: Type) -> Value:
    return from_bytes(to_bytes(value, old), new)


def _refuse_resource(kind: Type) -> None:
    if kind.space:
        raise NotModelled("the bits of a buffer resource")
