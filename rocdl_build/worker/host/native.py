"""What Python needs to meet compiled code: C functions, aligned memory and memref descriptors."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocdl_build.runtime.device import Array

# An integer, because ctypes turns a null c_void_p into None.
POINTER = ctypes.c_uint64
I8, I16, I32, I64 = ctypes.c_uint8, ctypes.c_uint16, ctypes.c_int32, ctypes.c_int64
# Enough for any vector that a function loads from its arguments or stores as its result.
ALIGNMENT = 4096


@dataclass(frozen=True)
class Supplied:
    """A C function whose body is Python."""

    body: Callable[..., int | None]
    parameters: tuple[Any, ...] = ()
    result: Any = None


def aligned_bytes(size: int, like: int = 0, alignment: int = ALIGNMENT) -> Array:
    """Zeros at an address that is as aligned as the address `like`."""
    room = np.zeros(size + alignment, np.uint8)
    start = (like - room.ctypes.data) % alignment
    return room[start:][:size]


def words_at(address: int, count: int) -> list[int]:
    return list((I64 * count).from_address(address))


@dataclass(frozen=True)
class MemRef:
    aligned: int
    # These count elements.
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def at(cls, descriptor: int, rank: int) -> "MemRef":
        _allocated, aligned, offset, *rest = words_at(descriptor, 3 + 2 * rank)
        return cls(aligned, offset, tuple(rest[:rank]), tuple(rest[rank:]))

    @classmethod
    def unranked_at(cls, address: int) -> "MemRef":
        rank, descriptor = words_at(address, 2)
        return cls.at(descriptor, rank)

    def span(self, element_size: int) -> range:
        """The addresses from its lowest element to the end of its highest."""
        first = self.aligned + self.offset * element_size
        if 0 in self.sizes:
            return range(first, first)
        reaches = [(size - 1) * stride * element_size for size, stride in zip(self.sizes, self.strides, strict=True)]
        below, above = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
        return range(first + below, first + above + element_size)

    def read(self, dtype: np.dtype[Any], fetch: Callable[[int, int], bytes] = ctypes.string_at) -> Array:
        """A copy of its elements. `fetch` gives the bytes at an address."""
        if not (span := self.span(dtype.itemsize)):
            return np.empty(self.sizes, dtype)
        start = self.aligned + self.offset * dtype.itemsize - span.start
        strides = [stride * dtype.itemsize for stride in self.strides]
        return np.ndarray(self.sizes, dtype, fetch(span.start, len(span)), start, strides)
