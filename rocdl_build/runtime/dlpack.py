"""Reads where and how an array lies on a GPU, through DLPack. The structs are those of dlpack.h, version 1."""

import ctypes
import math
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocdl_build.runtime.dtypes import narrow_dtype

_CPU, _ROCM = 1, 10
# ROCm's default stream, which launches use. The producer makes it wait for the array's pending work.
_STREAM = 0
_VERSION = (1, 1)
_IS_COPIED = 2
_KINDS = {0: "int", 1: "uint", 2: "float", 5: "complex"}
# By code and bits.
_NARROW = {
    (4, 16): "bfloat16",
    (7, 8): "float8_e3m4",
    (8, 8): "float8_e4m3",
    (9, 8): "float8_e4m3b11fnuz",
    (10, 8): "float8_e4m3fn",
    (11, 8): "float8_e4m3fnuz",
    (12, 8): "float8_e5m2",
    (13, 8): "float8_e5m2fnuz",
    (14, 8): "float8_e8m0fnu",
}
_BOOL = (6, 8)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_is_named = ctypes.PYFUNCTYPE(c_int, ctypes.py_object, c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_content = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class Unusable(Exception):
    """The array cannot be passed as it is."""


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """Its members are named and measured as NumPy's are."""

    device: int
    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    # It keeps the memory alive. We never claim it, so its own destructor gives the memory back.
    capsule: object

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def imported(value: Any) -> object:
    """A DeviceArray or a NumPy view, for another library's array. Anything else is left as it is. Raises Unusable."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return value
    try:
        kind = int(value.__dlpack_device__()[0])
        if kind == _CPU:
            return np.from_dlpack(value)
        if kind == _ROCM:
            return _read(_exported(value))
    except (BufferError, RuntimeError, TypeError) as error:
        raise Unusable(f"the array cannot be shared through DLPack: {error}") from None
    raise Unusable(f"the array is on a device of DLPack's type {kind}, and not on an AMD GPU ({_ROCM}) or the CPU")


def _exported(value: Any) -> object:
    try:
        return value.__dlpack__(stream=_STREAM, max_version=_VERSION, copy=False)
    except TypeError:  # DLPack's way to find a producer from before version 1
        return value.__dlpack__(stream=_STREAM)


def _read(capsule: object) -> DeviceArray:
    tensor = _tensor_in(capsule)
    dtype, shape, address = _dtype(tensor), tuple(tensor.shape[: tensor.ndim]), tensor.data + tensor.byte_offset
    dense = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    strides = tuple(stride * dtype.itemsize for stride in (tensor.strides[: len(shape)] if tensor.strides else dense))
    if address % dtype.alignment:
        raise Unusable(f"the array's address is not a multiple of {dtype.alignment}")
    return DeviceArray(tensor.device_id, address, dtype, shape, strides, capsule)


def _tensor_in(capsule: object) -> _Tensor:
    if _is_named(capsule, b"dltensor"):
        return _Tensor.from_address(_content(capsule, b"dltensor"))
    if not _is_named(capsule, b"dltensor_versioned"):
        raise Unusable("its __dlpack__ gave no unused DLPack capsule")
    managed = _Versioned.from_address(_content(capsule, b"dltensor_versioned"))
    if managed.major != _VERSION[0]:
        raise Unusable(f"the array has version {managed.major} of DLPack, not {_VERSION[0]}")
    if managed.flags & _IS_COPIED:
        raise Unusable("its __dlpack__ gave a copy, so what the kernel writes would be lost")
    tensor: _Tensor = managed.tensor
    return tensor


def _dtype(tensor: _Tensor) -> np.dtype[Any]:
    kind = tensor.code, tensor.bits
    name = "bool" if kind == _BOOL else f"{_KINDS.get(tensor.code)}{tensor.bits}"
    if tensor.lanes == 1 and kind in _NARROW:
        return narrow_dtype(_NARROW[kind])
    if tensor.lanes == 1 and name in np.sctypeDict:
        return np.dtype(name)
    raise Unusable(
        f"no dtype stands for DLPack's type {tensor.code} of {tensor.lanes} x {tensor.bits} bits; view it as uint8"
    )
