"""Checks Python values against a source's signature, and packs them as the lowered function takes them."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rocdl_build.errors import ArgumentError
from rocdl_build.runtime.device import Argument, Array, Buffer, Pointer
from rocdl_build.runtime.signature import Element, RawPointer, Shaped, UnsupportedType, parse_kind


@dataclass(frozen=True)
class Convention:
    index_bits: int
    # One pointer for each memref, in place of its descriptor's fields.
    is_bare: bool

    @classmethod
    def of_kernels(cls, options: Mapping[str, Any]) -> "Convention":
        return cls(options.get("index-bitwidth", 64), bool(options.get("kernel-bare-ptr-calling-convention")))

    @classmethod
    def of_host(cls, options: Mapping[str, Any]) -> "Convention":
        return cls(64, bool(options.get("host-bare-ptr-calling-convention")))


@dataclass
class Packed:
    arguments: list[Argument] = field(default_factory=list)
    # To call afterwards, for each array that had to be passed as a copy.
    copy_backs: list[Callable[[], None]] = field(default_factory=list)


class _Mismatch(Exception):
    pass


def pack(function: str, types: Sequence[str], values: Sequence[object], convention: Convention) -> Packed:
    """Raises ArgumentError."""
    if len(values) != len(types):
        raise ArgumentError(f"'{function}' takes {len(types)} arguments ({', '.join(types)}), and got {len(values)}")
    packed = Packed()
    for position, (text, value) in enumerate(zip(types, values, strict=True)):
        name = f"argument {position}"
        try:
            kind = parse_kind(text, convention.index_bits)
            if isinstance(kind, Element):
                packed.arguments.append(_scalar(kind, value))
            elif isinstance(kind, RawPointer):
                packed.arguments.append(_raw_pointer(name, value))
            else:
                _add_memref(packed, name, kind, value, convention)
        except (_Mismatch, UnsupportedType) as error:
            raise ArgumentError(f"{name} of '{function}' is {text}: {error}") from None
    return packed


def _scalar(kind: Element, value: object) -> bytes:
    if kind.lanes:
        vector = _array(value, kind)
        if vector.shape != kind.lanes:
            raise _Mismatch(f"the array has the shape {vector.shape}")
        padded = np.zeros(kind.padded_lanes, vector.dtype)
        padded[..., : kind.lanes[-1]] = vector
        return padded.tobytes()
    if not isinstance(value, numbers.Number | np.generic) or isinstance(value, np.flexible):
        raise _Mismatch(f"it takes a number, not {type(value).__name__}")
    if not kind.bits:
        if np.iscomplexobj(value) and kind.dtype.kind != "c":  # type: ignore[arg-type]
            raise _Mismatch(f"it takes a real number, not {value!r}")
        wide = np.array(value).astype(np.complex128 if kind.dtype.kind == "c" else np.float64)
        with np.errstate(over="ignore"):
            return bytes(wide.astype(kind.dtype).tobytes())
    if not isinstance(value, int | np.integer | np.bool_):
        raise _Mismatch(f"it takes an integer, not {value!r}")
    if not -(2 ** (kind.bits - 1)) <= int(value) < 2**kind.bits:
        raise _Mismatch(f"{value} does not fit in {kind.bits} bits")
    bits: int = int(value) % 2**kind.bits
    return bits.to_bytes(kind.size, "little")


def _array(value: object, element: Element) -> Array:
    if not isinstance(value, np.ndarray):
        raise _Mismatch(f"it takes a NumPy array, not {type(value).__name__}")
    if value.dtype != element.dtype and value.dtype != np.dtype(f"u{min(element.dtype.itemsize, 8)}"):
        raise _Mismatch(f"the array's dtype is {value.dtype}, not {element.dtype}")
    return value


def _buffer(name: str, array: Array) -> Buffer:
    reaches = [stride * (size - 1) for size, stride in zip(array.shape, array.strides, strict=True)]
    first = array.ctypes.data + sum(reach for reach in reaches if reach < 0)
    size = sum(map(abs, reaches)) + array.itemsize if array.size else 0
    return Buffer(name, first, size, array.flags.writeable, array)


def _raw_pointer(name: str, value: object) -> Pointer:
    if not (isinstance(value, np.ndarray) and value.flags.c_contiguous):
        raise _Mismatch("it takes a contiguous NumPy array")
    return Pointer(_buffer(name, value), value.ctypes.data)


def _add_memref(packed: Packed, name: str, kind: Shaped, value: object, convention: Convention) -> None:
    element = kind.element
    if element.is_index and element.bits < 64 and isinstance(value, np.ndarray) and value.dtype == np.int64:
        value = _narrowed(packed, value, element)
    array = _array(value, element)
    _check_shape(kind, array)
    if kind.is_tensor:
        array = array.copy()  # a function may work in its argument's buffer, and a tensor is a value
    fields = [kind.offset or 0, *array.shape[: len(kind.shape)], *_strides(kind, array)]
    if array.size >= 2 ** (convention.index_bits - 1):
        raise _Mismatch(f"{array.size} elements are too many for an index of {convention.index_bits} bits")
    pointer = Pointer(_buffer(name, array), array.ctypes.data - fields[0] * element.size)
    packed.arguments.append(pointer)
    if not convention.is_bare:
        width = convention.index_bits // 8
        packed.arguments += [pointer, *(number.to_bytes(width, "little", signed=True) for number in fields)]


def _narrowed(packed: Packed, wide: Array, element: Element) -> Array:
    """An array of `index` is int64 to the caller, whatever the kernel's index width."""
    narrow = wide.astype(element.dtype)
    if not np.array_equal(narrow, wide):
        raise _Mismatch(f"the array has values that do not fit in an index of {element.bits} bits")
    narrow.flags.writeable = wide.flags.writeable
    if wide.flags.writeable:
        packed.copy_backs.append(lambda: np.copyto(wide, narrow))
    return narrow


def _check_shape(kind: Shaped, array: Array) -> None:
    wanted = (*kind.shape, *kind.element.lanes)
    if array.ndim != len(wanted):
        raise _Mismatch(f"the array has rank {array.ndim}, not {len(wanted)}")
    for axis, (size, given) in enumerate(zip(wanted, array.shape, strict=True)):
        if size not in (None, given):
            raise _Mismatch(f"the array has size {given} in dimension {axis}, not {size}")


def _strides(kind: Shaped, array: Array) -> list[int]:
    """In elements. Where a dimension has one entry or none, NumPy's stride means nothing, and the type's is used."""
    rank, element = len(kind.shape), kind.element
    dense = row_major(array.shape[:rank])
    wanted = [None if stride is None else stride * element.size for stride in kind.strides or dense]
    wanted += [stride * array.itemsize for stride in row_major(element.padded_lanes)]
    strides = []
    for axis, (size, given, stride) in enumerate(zip(array.shape, array.strides, wanted, strict=True)):
        if size <= 1 or not array.size:
            given = dense[axis] * element.size if stride is None else stride
        if stride not in (None, given) or (axis < rank and given % element.size):
            expected = "a whole number of elements" if stride is None else str(stride)
            raise _Mismatch(
                f"the array's stride in dimension {axis} is {given} bytes, not {expected}; "
                "pass a contiguous copy, or give the memref a strided layout"
            )
        strides.append(given // element.size)
    return strides[:rank]


def row_major(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
