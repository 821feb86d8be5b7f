"""Memory, as regions with bounds.

The top 16 bits of a pointer name the region that it was derived from, so running past one buffer into another is still
found. Below them is the address: a real one of this process for global memory, or an offset in LDS or in the stack.
"""

import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rocdl_build.protocol import Place
from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim.errors import Fault, NotModelled
from rocdl_build.runtime.sim.races import Access, Shadow
from rocdl_build.runtime.sim.threads import Active, Threads
from rocdl_build.runtime.sim.types import LDS, PRIVATE

TAG_SHIFT = 48
ADDRESS_MASK = 2**TAG_SHIFT - 1
# No address of this process has this bit. It also keeps a small negative offset from changing the tag.
ON_CHIP = 2**47
_WIDEST_WORD = 8


class Storage:
    """Bytes that one or more regions share, read in words as wide as every access so far allows."""

    def __init__(self, data: Array, is_watched: bool, is_lds: bool = False) -> None:
        self.data, self.word = data, _WIDEST_WORD
        self.shadow = Shadow(len(data) // self.word, is_lds) if is_watched else None

    @classmethod
    def at(cls, addresses: range, is_watched: bool) -> "Storage":
        raw = (ctypes.c_uint8 * len(addresses)).from_address(addresses.start)
        return cls(np.ctypeslib.as_array(raw) if addresses else np.zeros(0, np.uint8), is_watched)

    def words(self, starts: Array, size: int) -> tuple[Array, Array]:
        """The storage as words, and for each start a row of indices into them."""
        low_bits = int(np.bitwise_or.reduce(starts)) | size | self.word
        if (word := low_bits & -low_bits) < self.word:
            if self.shadow:
                self.shadow.refine(self.word // word, len(self.data) // word)
            self.word = word
        view = self.data[: len(self.data) // word * word].view(f"u{word}")
        return view, (starts >> word.bit_length() - 1)[:, None] + np.arange(size // word)


@dataclass(eq=False)
class Region:
    name: str
    storage: Storage
    # Where it starts: as a kernel sees it, and in its storage.
    address: int
    start: int
    size: int
    space: int = 0
    # For LDS and the stack: the bytes between one block's or one thread's copy and the next.
    stride: int = 0
    is_writable: bool = True
    # For a strided array: which of its bytes are its elements'.
    is_element: Array | None = None
    # The first place that touched it.
    touched_at: Place | None = None


@dataclass(frozen=True)
class Reach:
    """Where some of an op's threads land, in one region."""

    region: Region
    # Their rows among the op's threads, and their numbers in the batch.
    rows: Array | slice
    threads: Array
    storage: Array
    words: Array


class Memory:
    def __init__(self, threads: Threads, regions: Sequence[Region]) -> None:
        self._threads = threads
        # A region's tag is its position here, from 1.
        self._regions = list(regions)
        self.symbols: dict[str, int] = {}
        # Of each block, static and dynamic together.
        self.lds_bytes = 0
        # Each alloca's pointer and region, by the op and the depth of the call.
        self.stack: dict[tuple[object, int], tuple[int, Region]] = {}

    def add(self, region: Region) -> int:
        """Returns the pointer to its start."""
        if len(self._regions) >= 2 ** (64 - TAG_SHIFT) - 2:
            raise NotModelled("over 65,000 buffers")
        self._regions.append(region)
        return len(self._regions) << TAG_SHIFT | region.address

    def tagged(self, pointers: Array, space: int) -> Array:
        """For pointers that come from memory or from integers: finds the regions that they point into."""
        if space in (LDS, PRIVATE):
            pointers = np.where(pointers >> TAG_SHIFT == 0, pointers | ON_CHIP, pointers)
        own = [
            (tag, region)
            for tag, region in enumerate(self._regions, 1)
            if region.space == (space if space in (LDS, PRIVATE) else 0)
        ]
        for tag, region in own:
            is_inside = (pointers >= region.address) & (pointers < region.address + region.size)
            pointers = np.where(is_inside, pointers | np.uint64(tag << TAG_SHIFT), pointers)
        return pointers

    def load(self, place: Place, pointers: Array, size: int, active: Active, is_atomic: bool = False) -> Array:
        """A row of bytes for each thread of the batch."""
        data = np.empty((active.count, size), np.uint8)
        for reach in self.reach(place, pointers, size, active, "read"):
            if shadow := reach.region.storage.shadow:
                shadow.read(self.access(place, reach, is_atomic))
            data[reach.rows] = reach.storage[reach.words].view(np.uint8)
        return active.place(data)

    def store(self, place: Place, pointers: Array, data: Array, active: Active, is_atomic: bool = False) -> None:
        data = active.pick(data)
        for reach in self.reach(place, pointers, data.shape[1], active, "write"):
            new = np.ascontiguousarray(data[reach.rows]).view(reach.storage.dtype)
            if (shadow := reach.region.storage.shadow) is None:
                reach.storage[reach.words] = new
                continue
            access = self.access(place, reach, is_atomic)
            shadow.write(access, (reach.storage[reach.words] != new).ravel())
            reach.storage[reach.words] = new
            shadow.written(access, (reach.storage[reach.words] != new).ravel())

    def access(self, place: Place, reach: Reach, is_atomic: bool) -> Access:
        by = np.repeat(reach.threads, reach.words.shape[1])
        return Access(self._threads, place, reach.region.name, reach.words.ravel(), by, is_atomic)

    def reach(
        self, place: Place, pointers: Array, size: int, active: Active, verb: Literal["read", "write"]
    ) -> Iterator[Reach]:
        """Checks the bounds."""
        if not (active.count and size):
            return
        pointers = active.pick(pointers)
        tags = pointers >> TAG_SHIFT
        is_one_region = tags.min() == tags.max()
        for tag in [int(tags[0])] if is_one_region else map(int, np.unique(tags)):
            rows = slice(None) if is_one_region else np.flatnonzero(tags == tag)
            threads = active.numbers[rows]
            if not 1 <= tag <= len(self._regions):
                address = int(pointers[rows][0]) & ADDRESS_MASK
                raise Fault(f"{verb} outside of every buffer, at address {address:#x}", int(threads[0]))
            region = self._regions[tag - 1]
            offsets = (pointers[rows] - np.uint64(tag << TAG_SHIFT | region.address)).view(np.int64)
            _check_bounds(region, offsets, size, threads, verb)
            region.touched_at = region.touched_at or place
            starts = offsets + region.start
            if region.stride:
                starts += region.stride * (self._threads.block[threads] if region.space == LDS else threads)
            yield Reach(region, rows, threads, *region.storage.words(starts, size))


def _check_bounds(region: Region, offsets: Array, size: int, threads: Array, verb: str) -> None:
    if verb == "write" and not region.is_writable:
        raise Fault(f"write to {region.name}, which is read-only", int(threads[0]))
    if offsets.min() < 0 or offsets.max() > region.size - size:
        first = np.argmax((offsets < 0) | (offsets > region.size - size))
        message = f"{verb} outside {region.name}: {size} bytes at offset {offsets[first]}, and it has {region.size}"
        raise Fault(message, int(threads[first]))
    if region.is_element is not None:
        is_inside = region.is_element[offsets[:, None] + np.arange(size)].all(axis=1)
        if not is_inside.all():
            first = np.argmin(is_inside)
            message = f"{verb} outside {region.name}: {size} bytes at offset {offsets[first]}, between its strides"
            raise Fault(message, int(threads[first]))
