"""Copies of a launch's buffers in device memory."""

from collections.abc import Iterable
from contextlib import ExitStack

import numpy as np

from rocdl_build.runtime.device import Array, Buffer, Pointer, overlapping
from rocdl_build.runtime.hip.api import Hip

# A copy lies at the same place within a page as its original, so it is aligned just as well, or as badly.
_PAGE = 4096


class Staging:
    def __init__(self, hip: Hip, buffers: Iterable[Buffer], cleanup: ExitStack) -> None:
        """Copies the buffers in. `cleanup` frees the copies."""
        self._hip = hip
        # What to add to an address in each buffer to reach the copy.
        self._shifts: dict[Buffer, int] = {}
        for stretch, members in overlapping(buffers):
            allocation = hip.get("hipMalloc", len(stretch) + _PAGE)
            cleanup.callback(hip.release, "hipFree", allocation)
            start = allocation + (stretch.start - allocation) % _PAGE
            hip.copy(start, stretch.start, len(stretch))
            self._shifts.update(dict.fromkeys(members, start - stretch.start))

    def device_pointer(self, pointer: Pointer) -> bytes:
        return ((pointer.address + self._shifts[pointer.buffer]) % 2**64).to_bytes(8, "little")

    def copy_back(self) -> None:
        for buffer, shift in self._shifts.items():
            if not (buffer.is_writable and buffer.size):
                continue
            if buffer.array is None or buffer.array.flags.forc:
                self._hip.copy(buffer.address, buffer.address + shift, buffer.size)
            else:
                self._copy_elements_back(buffer, buffer.array)

    def _copy_elements_back(self, buffer: Buffer, array: Array) -> None:
        """The gaps between an array's elements belong to someone else."""
        fetched = np.empty(buffer.size, np.uint8)
        self._hip.copy(fetched.ctypes.data, buffer.address + self._shifts[buffer], buffer.size)
        first = array.ctypes.data - buffer.address
        np.copyto(array, np.ndarray(array.shape, array.dtype, fetched, first, array.strides))
