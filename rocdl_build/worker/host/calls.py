"""Lays out a call's arguments as the lowered function takes them, and reads its results."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from rocdl_build.protocol import HostCallJob, Returned, StretchPointer
from rocdl_build.runtime.device import Array
from rocdl_build.runtime.host import signature_of
from rocdl_build.runtime.signature import Element, Kind, Shaped, parse_kind
from rocdl_build.worker.host import jit
from rocdl_build.worker.host.native import MemRef, aligned_bytes, words_at
from rocdl_build.worker.host.reporting import Fault
from rocdl_build.worker.ops import Op

_WORD = 8


class Call:
    def __init__(self, job: HostCallJob, name: str, function: Op) -> None:
        signature = signature_of(job.runnable, name)
        self._results = [parse_kind(text) for text in signature.results]
        self._returns_descriptors = _has_descriptors(jit.result_type(function), self._results)
        self.memory = [_copy(stretch.data, stretch.address) for stretch in job.memory]
        values = [self._resolve(argument) for argument in job.arguments]
        count = len(jit.parameter_types(function))
        if count != len(values):
            values = _bare(values, [parse_kind(text) for text in signature.inputs])
        if count != len(values):
            raise Fault(f"the pipeline has changed the arguments of '{name}', so it cannot be called")
        self._values = [_copy(value) for value in values]
        self._offsets, size = self._lay_out_results()
        self._returned = aligned_bytes(size)

    def addresses(self) -> list[int]:
        return [value.ctypes.data for value in (*self._values, self._returned)]

    def results(self, fetch: Callable[[int, int], bytes]) -> tuple[Returned, ...]:
        results = []
        for kind, offset in zip(self._results, self._offsets, strict=True):
            if isinstance(kind, Shaped):
                memref = self._memref(kind, self._returned.ctypes.data + offset)
                results.append(Returned(memref.read(np.dtype(f"V{kind.element.size}"), fetch).tobytes(), memref.sizes))
            else:
                results.append(Returned(self._returned[offset:][: self._size(kind)].tobytes()))
        return tuple(results)

    def _resolve(self, argument: bytes | StretchPointer) -> bytes:
        if isinstance(argument, bytes):
            return argument
        return (self.memory[argument.stretch].ctypes.data + argument.offset).to_bytes(_WORD, "little", signed=True)

    def _size(self, kind: Kind) -> int:
        if isinstance(kind, Element):
            return kind.size
        return _WORD * _fields(kind) if self._returns_descriptors else _WORD

    def _lay_out_results(self) -> tuple[list[int], int]:
        """Several results are one struct. Gives each one's offset, and the size of them all."""
        offsets, end = [], 0
        for kind in self._results:
            offsets.append(end + -end % _alignment(kind))
            end = offsets[-1] + self._size(kind)
        return offsets, end

    def _memref(self, kind: Shaped, address: int) -> MemRef:
        if self._returns_descriptors:
            return MemRef.at(address, len(kind.shape))
        # A bare pointer's type has no `?`.
        sizes = tuple(size or 0 for size in kind.shape)
        strides = kind.strides or [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
        return MemRef(words_at(address, 1)[0], kind.offset or 0, sizes, tuple(stride or 0 for stride in strides))


def _has_descriptors(lowered: str, results: Sequence[Kind]) -> bool:
    """A descriptor has two pointers, and a bare memref has one."""
    return lowered.count("ptr") > sum(isinstance(kind, Shaped) for kind in results)


def _copy(data: bytes, aligned_like: int = 0) -> Array:
    copy = aligned_bytes(len(data), aligned_like)
    copy[:] = np.frombuffer(data, np.uint8)
    return copy


def _fields(kind: Kind) -> int:
    """A memref's are two pointers, an offset, the sizes and the strides."""
    return 3 + 2 * len(kind.shape) if isinstance(kind, Shaped) else 1


def _bare(values: Sequence[bytes], kinds: Sequence[Kind]) -> list[bytes]:
    """Keeps the first field of each argument."""
    starts = itertools.accumulate(map(_fields, kinds), initial=0)
    return [values[start] for start in starts if start < len(values)]


def _alignment(kind: Kind) -> int:
    if not isinstance(kind, Element):
        return _WORD
    return kind.dtype.itemsize * kind.padded_lanes[-1] if kind.lanes else kind.dtype.alignment
