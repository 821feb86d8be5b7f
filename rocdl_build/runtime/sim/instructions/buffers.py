"""The range check of a buffer resource: past its end, a load gives zero and a store is dropped.

What passes that check is an ordinary access, so a resource that claims more than its buffer has still ends in a fault.
"""

from collections.abc import Iterator

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.threads import Active, Threads
from rocdl_build.runtime.sim.values import Value

DWORD = 4
NO_OFFSET = np.zeros(1, np.uint32)
# In the stride.
_SWIZZLE_BITS, _CACHE_SWIZZLE = 0xC000, 0x4000
# In the flags.
_ADD_THREAD_ID, _FORMAT, _OOB_SELECT_SHIFT = 1 << 23, 0x7F000, 28
_OOB_UNCHECKED, _OOB_RAW = 2, 3


def load_through(
    threads: Threads, op: Instruction, pointer: Value, size: int, active: Active, scalar_offset: Array = NO_OFFSET
) -> Array:
    data = np.zeros((threads.count, size), np.uint8)
    for address, length, own in _parts_in_range(threads, pointer, size, active, scalar_offset):
        data[own.mask, :length] = threads.memory.load(op.place, address, length, own, op.is_atomic)[own.mask]
    return data


def store_through(
    threads: Threads, op: Instruction, pointer: Value, data: Array, active: Active, scalar_offset: Array = NO_OFFSET
) -> None:
    for address, length, own in _parts_in_range(threads, pointer, data.shape[1], active, scalar_offset):
        threads.memory.store(op.place, address, data[:, :length], own, op.is_atomic)


def checked_pointer(
    threads: Threads, pointer: Value, size: int, active: Active, scalar_offset: Array = NO_OFFSET
) -> tuple[Array, Active]:
    """For an atomic, which happens whole or not at all: its address, and the threads for which it happens."""
    lengths = _bytes_in_range(threads, pointer, size, active, scalar_offset)
    return _address(pointer, scalar_offset), Active(active.mask & (lengths == size))


def _parts_in_range(
    threads: Threads, pointer: Value, size: int, active: Active, scalar_offset: Array
) -> Iterator[tuple[Array, int, Active]]:
    """A wider access is checked dword by dword, so each thread gets some first part of it."""
    lengths = _bytes_in_range(threads, pointer, size, active, scalar_offset)
    for length in map(int, np.unique(active.pick(lengths))):
        if length < size and length % DWORD:
            raise NotModelled("an access to a dword that is only partly within its buffer resource")
        if length:
            yield _address(pointer, scalar_offset), length, Active(active.mask & (lengths == length))


def _address(pointer: Value, scalar_offset: Array) -> Array:
    return np.asarray(pointer[0] + pointer[-1] + scalar_offset)


def _bytes_in_range(threads: Threads, pointer: Value, size: int, active: Active, scalar_offset: Array) -> Array:
    room = _limit(threads, pointer, active) - pointer[-1]
    lengths: Array = room.clip(0, size)
    # LLVM's manual leaves the scalar offset out of the check, and AMD's count it on some chips.
    if (active.mask & (lengths != (room - scalar_offset).clip(0, size))).any():
        raise NotModelled("an access that only its scalar offset takes past the end of its buffer resource")
    return lengths


def _limit(threads: Threads, pointer: Value, active: Active) -> Array:
    """The first offset that is out of range."""
    _, records, flags, stride, _ = pointer
    family = threads.chip.family

    def refuse(where: Array, what: str) -> None:
        if (active.mask & where).any():
            raise NotModelled(f"a buffer resource with {what} on {threads.chip.name}")

    only_for_cache = (stride & _SWIZZLE_BITS == _CACHE_SWIZZLE) & ("cdna3" in family or "cdna4" in family)
    refuse((stride != 0) & ~only_for_cache, "a stride")
    if "gfx12.5" in family:
        refuse(flags != 0, "flags")
        return np.asarray((records % 2**45).astype(np.int64))
    refuse((flags & _ADD_THREAD_ID != 0) | (flags & _FORMAT == 0) | ("gfx13" in family), "these flags")
    limit: Array = (records % 2**32).astype(np.int64)
    if "rdna" not in family:
        return limit
    select = flags >> _OOB_SELECT_SHIFT & 3
    refuse((select != _OOB_UNCHECKED) & (select != _OOB_RAW), "an OOB_SELECT of 0 or 1")
    return np.where((select == _OOB_UNCHECKED) & (limit != 0), 2**33, limit)
