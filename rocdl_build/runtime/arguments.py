"""Checks Python values against a source's signature, and packs them as the lowered function takes them."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rocdl_build.artifacts.code_object import Argument as Slot
from rocdl_build.artifacts.shaped_type import Sizes
from rocdl_build.errors import ArgumentError
from rocdl_build.runtime import bit_packing
from rocdl_build.runtime.device import Argument, Array, Buffer, Pointer
from rocdl_build.runtime.dlpack import DeviceArray, Unusable, imported
from rocdl_build.runtime.signature import Element, RawPointer, Shaped, UnsupportedType, packed_fields, parse_kind

# A memref's pointer, sizes and strides.
_Descriptor = tuple[Argument, list[int], list[int]]
_AnyArray = Array | DeviceArray


@dataclass(frozen=True)
class Convention:
    index_bits: int
    # One pointer for each memref, in place of its descriptor's fields.
    is_bare: bool
    packs_sub_byte: bool = False

    @classmethod
    def of_kernels(cls, options: Mapping[str, Any]) -> "Convention":
        is_bare = bool(options.get("kernel-bare-ptr-calling-convention"))
        return cls(options.get("index-bitwidth", 64), is_bare, bool(options.get("pack-sub-byte")))

    @classmethod
    def of_host(cls, options: Mapping[str, Any]) -> "Convention":
        """Only the lowered function shows whether it takes bare pointers, so its caller drops what it does not take."""
        return cls(64, False, bool(options.get("pack-sub-byte")))


@dataclass(frozen=True)
class _PassedArray:
    position: int
    type: str
    array: Array
    is_copied: bool
    arguments: list[Argument]


@dataclass
class Packed:
    arguments: list[Argument] = field(default_factory=list)
    # To call afterwards, for each array that had to be passed as a copy.
    copy_backs: list[Callable[[], None]] = field(default_factory=list)
    # They are among `arguments` as their addresses' bytes, which are good for as long as these are held.
    device_arrays: list[DeviceArray] = field(default_factory=list)


class _Mismatch(Exception):
    pass


def pack(
    function: str,
    types: Sequence[str],
    values: Sequence[object],
    convention: Convention,
    on_gpu: bool = False,
    slots: Sequence[Slot] = (),
) -> Packed:
    """Only a launch `on_gpu` takes device arrays. `slots` are a kernel's, in its code object. Raises ArgumentError."""
    if len(values) != len(types):
        raise ArgumentError(f"'{function}' takes {len(types)} arguments ({', '.join(types)}), and got {len(values)}")
    packed, arrays = Packed(), list[_PassedArray]()
    value_sizes = {number: slot.size for number, slot in enumerate(slots) if slot.is_value}
    for position, (text, value) in enumerate(zip(types, values, strict=True)):
        name = f"argument {position}"
        try:
            if fields := packed_fields(text):
                packed.arguments.append(_struct(fields, value))
                continue
            kind = parse_kind(text, convention.index_bits, convention.packs_sub_byte)
            if isinstance(kind, Element):
                packed.arguments.append(_scalar(kind, value))
                continue
            if isinstance(array := imported(value), DeviceArray):
                _note_device_array(packed, array, on_gpu)
            if isinstance(kind, RawPointer) and len(packed.arguments) in value_sizes:
                contents = _referenced(array, value_sizes[len(packed.arguments)])
                packed.arguments.append(contents.tobytes() if on_gpu else _pointer(name, contents))
                continue
            own = Packed()
            if isinstance(kind, RawPointer):
                own.arguments.append(_raw_pointer(name, array))
            else:
                _add_memref(own, name, kind, array, convention)
            if isinstance(array, np.ndarray) and not (isinstance(kind, Shaped) and kind.is_tensor):
                passed = _PassedArray(position, text, array, bool(own.copy_backs), own.arguments)
                if same := _same_copy(passed, arrays):
                    own = Packed(same.arguments)
                arrays.append(same or passed)
            packed.arguments += own.arguments
            packed.copy_backs += own.copy_backs
        except (_Mismatch, UnsupportedType, Unusable) as error:
            raise ArgumentError(f"{name} of '{function}' is {text}: {error}") from None
    return packed


def _same_copy(new: _PassedArray, earlier: Sequence[_PassedArray]) -> _PassedArray | None:
    """What a kernel writes to a copy does not reach another argument, unless that is the same copy."""
    for old in earlier:
        if (old.is_copied or new.is_copied) and np.shares_memory(old.array, new.array):
            if (old.type, old.array.__array_interface__) == (new.type, new.array.__array_interface__):
                return old
            raise _Mismatch(f"the array overlaps argument {old.position}, and one of the two is passed as a copy")
    return None


def _note_device_array(packed: Packed, array: DeviceArray, on_gpu: bool) -> None:
    if not on_gpu:
        raise _Mismatch('the array is on a GPU, and only `launch` with on="gpu" takes such an array')
    if packed.device_arrays and (other := packed.device_arrays[0].device) != array.device:
        raise _Mismatch(f"the array is on device {array.device}, and an earlier one is on device {other}")
    packed.device_arrays.append(array)


def _struct(fields: Sequence[Element], value: object) -> bytes:
    if not isinstance(value, tuple) or len(value) != len(fields):
        raise _Mismatch(f"it takes a tuple with a number for each of its {len(fields)} scalars")
    return b"".join(map(_scalar, fields, value))


def _scalar(kind: Element, value: object) -> bytes:
    if kind.lanes:
        vector = _array(value)
        if kind.is_index and vector.dtype == np.int64:
            vector = _narrowed(Packed(), vector, kind)
        _check_dtype(vector, kind)
        if vector.shape != kind.lanes:
            raise _Mismatch(f"the array has the shape {vector.shape}")
        if kind.is_packed:
            starts = bit_packing.positions(kind.lanes, _lane_strides(kind))
            return bit_packing.packed(vector, kind.width, starts, kind.size).tobytes()
        padded = np.zeros(kind.padded_lanes, vector.dtype)
        padded[..., : kind.lanes[-1]] = vector
        return padded.tobytes()
    if not isinstance(value, numbers.Number | np.generic) or isinstance(value, np.flexible):
        raise _Mismatch(f"it takes a number, not {type(value).__name__}")
    if not kind.bits:
        if np.iscomplexobj(value) and kind.dtype.kind != "c":  # type: ignore[arg-type]
            raise _Mismatch(f"it takes a real number, not {value!r}")
        try:
            wide = np.array(value).astype(np.complex128 if kind.dtype.kind == "c" else np.float64)
        except OverflowError:
            raise _Mismatch("the number is too large for any float") from None
        with np.errstate(over="ignore"):
            return bytes(wide.astype(kind.dtype).tobytes())
    if not isinstance(value, int | np.integer | np.bool_):
        raise _Mismatch(f"it takes an integer, not {value!r}")
    if kind.is_index:
        return _index(int(value), kind.bits)
    if not -(2 ** (kind.bits - 1)) <= int(value) < 2**kind.bits:
        raise _Mismatch(f"{value} does not fit in {kind.bits} bits")
    bits: int = int(value) % 2**kind.bits
    return bits.to_bytes(kind.size, "little")


def _index(value: int, bits: int, what: str = "") -> bytes:
    if not -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
        raise _Mismatch(f"{what}{value} does not fit in an index of {bits} bits")
    return value.to_bytes(bits // 8, "little", signed=True)


def _array(value: object) -> Array:
    if not isinstance(value, np.ndarray):
        raise _Mismatch(f"it takes a NumPy array, not {type(value).__name__}")
    return value


def _check_dtype(array: _AnyArray, element: Element) -> None:
    if array.dtype != element.dtype and array.dtype != np.dtype(f"u{min(element.dtype.itemsize, 8)}"):
        raise _Mismatch(f"the array's dtype is {array.dtype}, not {element.dtype}")


def _buffer(name: str, array: Array) -> Buffer:
    reaches = [stride * (size - 1) for size, stride in zip(array.shape, array.strides, strict=True)]
    first = array.ctypes.data + sum(reach for reach in reaches if reach < 0)
    size = sum(map(abs, reaches)) + array.itemsize if array.size else 0
    return Buffer(name, first, size, array.flags.writeable, array)


def _pointer(name: str, array: _AnyArray, bytes_before: int = 0) -> Argument:
    if isinstance(array, DeviceArray):
        return ((array.address - bytes_before) % 2**64).to_bytes(8, "little")
    return Pointer(_buffer(name, array), array.ctypes.data - bytes_before)


def _is_contiguous(array: _AnyArray) -> bool:
    axes = zip(array.shape, array.strides, row_major(array.shape), strict=True)
    return not array.size or all(size == 1 or stride == dense * array.itemsize for size, stride, dense in axes)


def _raw_pointer(name: str, value: object) -> Argument:
    if not (isinstance(value, np.ndarray | DeviceArray) and _is_contiguous(value)):
        raise _Mismatch("it takes a contiguous NumPy array")
    return _pointer(name, value)


def _referenced(value: object, size: int) -> Array:
    """What an `llvm.byref` pointer points to. It travels among the arguments, in the pointer's place."""
    if not (isinstance(value, np.ndarray) and _is_contiguous(value) and value.nbytes == size):
        raise _Mismatch(f"it is `llvm.byref`, so it takes a contiguous NumPy array of {size} bytes")
    return value


def _add_memref(packed: Packed, name: str, kind: Shaped, value: object, convention: Convention) -> None:
    element = kind.element
    if element.is_index and element.bits < 64 and isinstance(value, np.ndarray) and value.dtype == np.int64:
        value = _narrowed(packed, value, element)
    array = value if isinstance(value, DeviceArray) else _array(value)
    _check_dtype(array, element)
    if kind.is_tensor and isinstance(array, np.ndarray):
        array = array.copy()  # a function may work in its argument's buffer, and a tensor is a value
    if kind.is_packed and array.dtype != element.dtype and array.ndim:
        pointer, sizes, strides = _packed_already(name, kind, array)
    elif kind.is_packed or element.is_packed:
        if isinstance(array, DeviceArray):
            raise _Mismatch("its elements share bytes, and an array on a GPU cannot be packed without a copy")
        pointer, sizes, strides = _packed_copy(packed, name, kind, array)
    else:
        _check_shape(kind, array.shape)
        sizes, strides = list(array.shape[: len(kind.shape)]), _strides(kind, array)
        pointer = _pointer(name, array, (kind.offset or 0) * element.size)
    if (count := max(array.size, math.prod(sizes))) >= 2 ** (convention.index_bits - 1):
        raise _Mismatch(f"{count} elements are too many for an index of {convention.index_bits} bits")
    bits, offset = convention.index_bits, kind.offset or 0
    parts = {"the offset ": [offset], "the size ": sizes, "the stride ": strides}
    fields = [_index(number, bits, what) for what, numbers in parts.items() for number in numbers]
    reaches = [stride * (size - 1) for size, stride in zip(sizes, strides, strict=True) if array.size]
    for side in (min, max):
        _index(offset + sum(side(reach, 0) for reach in reaches), bits, "an element's position ")
    packed.arguments += [pointer] if convention.is_bare else [pointer, pointer, *fields]


def _packed_already(name: str, kind: Shaped, data: _AnyArray) -> _Descriptor:
    """An array of bytes, whose last axis holds a row."""
    bits, length = kind.element_bits, kind.shape[-1] if kind.shape else 1
    sizes = [*data.shape[:-1], data.shape[-1] * 8 // bits if length is None else length]
    _check_shape(kind, sizes)
    if -(-sizes[-1] * bits // 8) != data.shape[-1]:
        raise _Mismatch(f"an array of uint8 is taken as packed, and {data.shape[-1]} bytes are not a row")
    if kind.strides or kind.offset or not _is_contiguous(data) or (data.ndim > 1 and sizes[-1] * bits % 8):
        needs = "contiguous rows of whole bytes, and the default layout"
        raise _Mismatch(f"an array of uint8 is taken as packed, which needs {needs}; pass {kind.element.dtype}")
    return _pointer(name, data), sizes, row_major(sizes)


def _packed_copy(packed: Packed, name: str, kind: Shaped, array: Array) -> _Descriptor:
    _check_shape(kind, array.shape)
    sizes, element = list(array.shape[: len(kind.shape)]), kind.element
    strides = _fitting_strides(sizes, kind.strides) if kind.strides else row_major(sizes)
    bit_strides = [stride * kind.element_bits for stride in strides] + _lane_strides(element)
    starts = bit_packing.positions(array.shape, bit_strides) + (kind.offset or 0) * kind.element_bits
    first = int(starts.min()) // 8 if array.size else 0
    starts -= first * 8
    size = -(-(int(starts.max()) + element.width) // 8) if array.size else 0
    data = bit_packing.packed(array, element.width, starts, size + -size % element.size)
    before, data.flags.writeable = data.copy(), array.flags.writeable
    if array.flags.writeable:
        packed.copy_backs.append(lambda: bit_packing.unpack_changes(before, data, element.width, starts, array))
    return Pointer(_buffer(name, data), data.ctypes.data - first), sizes, strides


def _fitting_strides(sizes: Sequence[int], given: Sizes) -> list[int]:
    """Fills in each `?` so that no two elements meet."""
    span = 1 + sum(abs(stride or 0) * max(size - 1, 0) for size, stride in zip(sizes, given, strict=True))
    strides: list[int] = []
    for size, stride in reversed(list(zip(sizes, given, strict=True))):
        strides.insert(0, span if stride is None else stride)
        if stride is None:
            span *= size
    return strides


def _lane_strides(element: Element) -> list[int]:
    """In bits."""
    if not element.lanes:
        return []
    return [*(stride * element.row_size * 8 for stride in row_major(element.lanes[:-1])), element.width]


def _narrowed(packed: Packed, wide: Array, element: Element) -> Array:
    """An array of `index` is int64 to the caller, whatever the kernel's index width."""
    narrow = _with_same_layout(wide, element.dtype)
    if not np.array_equal(narrow, wide):
        raise _Mismatch(f"the array has values that do not fit in an index of {element.bits} bits")
    narrow.flags.writeable = wide.flags.writeable
    if wide.flags.writeable:
        packed.copy_backs.append(lambda: np.copyto(wide, narrow))
    return narrow


def _with_same_layout(array: Array, dtype: np.dtype[Any]) -> Array:
    """A copy whose strides, counted in elements, are those of the array."""
    if not array.size or any(stride % array.itemsize for stride in array.strides):
        return array.astype(dtype)
    span = _buffer("", array)
    first = (array.ctypes.data - span.address) // array.itemsize
    strides = [stride // array.itemsize * dtype.itemsize for stride in array.strides]
    memory = np.zeros(span.size // array.itemsize, dtype)
    copy: Array = np.ndarray(array.shape, dtype, memory, first * dtype.itemsize, strides)
    copy[...] = array
    return copy


def _check_shape(kind: Shaped, shape: Sequence[int]) -> None:
    wanted = (*kind.shape, *kind.element.lanes)
    if len(shape) != len(wanted):
        raise _Mismatch(f"the array has rank {len(shape)}, not {len(wanted)}")
    for axis, (size, given) in enumerate(zip(wanted, shape, strict=True)):
        if size not in (None, given):
            raise _Mismatch(f"the array has size {given} in dimension {axis}, not {size}")


def _strides(kind: Shaped, array: _AnyArray) -> list[int]:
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
