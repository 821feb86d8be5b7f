"""Moves an array's elements to and from bit fields. Bit 0 is the lowest bit of the first byte."""

from collections.abc import Sequence

import numpy as np

from rocdl_build.runtime.device import Array


def positions(shape: Sequence[int], strides: Sequence[int]) -> Array:
    """Each element's distance from the first."""
    found = np.zeros(shape, np.int64)
    for indices, stride in zip(np.indices(shape, sparse=True), strides, strict=True):
        found += indices * stride
    return found


def codes_of(array: Array) -> Array:
    """A view of its elements' bits."""
    return array.view(f"u{array.itemsize}")


def packed(array: Array, width: int, starts: Array, size: int) -> Array:
    """`size` bytes, with the low `width` bits of each element at its start."""
    bits = np.zeros(size * 8, np.uint8)
    for bit in range(width):
        bits[starts + bit] = codes_of(array) >> bit & 1
    return np.packbits(bits, bitorder="little")


def unpack_changes(before: Array, after: Array, width: int, starts: Array, array: Array) -> None:
    """Leaves the other elements alone, which another argument may have changed."""
    old, new = (_fields(data, width, starts) for data in (before, after))
    np.copyto(codes_of(array), new, casting="unsafe", where=old != new)


def _fields(data: Array, width: int, starts: Array) -> Array:
    bits, fields = np.unpackbits(data, bitorder="little"), np.zeros(starts.shape, np.uint64)
    for bit in range(width):
        fields |= bits[starts + bit].astype(np.uint64) << np.uint64(bit)
    return fields
