"""The types in a source's signatures, and the NumPy dtypes that stand for them."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocdl_build.artifacts.shaped_type import Sizes, parse_shaped
from rocdl_build.runtime.dtypes import float_dtype, float_limits, narrow_dtype

_COMPLEX = {"complex<f32>": np.complex64, "complex<f64>": np.complex128}


class UnsupportedType(Exception):
    """No NumPy value stands for it."""


@dataclass(frozen=True)
class Element:
    """A scalar, or a vector of them."""

    dtype: np.dtype[Any]
    # Set for an integer, which may be narrower than its dtype.
    bits: int = 0
    lanes: tuple[int, ...] = ()
    is_index: bool = False

    @property
    def padded_lanes(self) -> tuple[int, ...]:
        """LLVM rounds a row of a vector up to a power of two."""
        return (*self.lanes[:-1], 1 << (self.lanes[-1] - 1).bit_length()) if self.lanes else ()

    @property
    def width(self) -> int:
        """The bits of one scalar."""
        if self.bits or self.dtype.itemsize > 1:
            return self.bits or self.dtype.itemsize * 8
        return int(float_limits(self.dtype).bits)

    @property
    def is_packed(self) -> bool:
        """Whether it is a vector whose lanes lie closer together than NumPy can hold them."""
        return bool(self.lanes) and self.width < self.dtype.itemsize * 8

    @property
    def row_size(self) -> int:
        """LLVM rounds the bytes of a vector's row up to a power of two."""
        filled = -(-self.lanes[-1] * self.width // 8)
        return 1 << (filled - 1).bit_length()

    @property
    def size(self) -> int:
        return self.row_size * math.prod(self.lanes[:-1]) if self.lanes else self.dtype.itemsize


@dataclass(frozen=True)
class Shaped:
    """A memref or a tensor."""

    shape: Sizes
    element: Element
    # None for the row-major layout.
    strides: Sizes | None = None
    offset: int | None = 0
    is_tensor: bool = False
    # Its elements are scalars that share bytes.
    is_packed: bool = False

    @property
    def element_bits(self) -> int:
        """From one element to the next."""
        return self.element.width if self.is_packed else self.element.size * 8


@dataclass(frozen=True)
class RawPointer:
    """Takes any contiguous array."""


Kind = Element | Shaped | RawPointer


def parse_kind(text: str, index_bits: int = 64, packs_sub_byte: bool = False) -> Kind:
    if text.startswith("!llvm.ptr"):
        return RawPointer()
    if not (shaped := parse_shaped(text)):
        return _element(text, index_bits)
    element = _element(shaped.element, index_bits)
    if shaped.has_affine_layout:
        raise UnsupportedType("an array cannot be matched to an affine_map; spell the layout as strided<…>")
    if "fat_raw_buffer" in shaped.rest:
        raise UnsupportedType("a buffer resource cannot be made from an array; cast a plain memref in the kernel")
    is_packed = packs_sub_byte and not element.lanes and element.width < 8
    return Shaped(shaped.shape, element, shaped.strides, shaped.offset, shaped.is_tensor, is_packed)


def packed_fields(text: str) -> list[Element] | None:
    """The scalars of a struct that has no padding at any depth, in order. None for any other type."""
    if not re.fullmatch(r"!llvm\.struct<packed \((struct<packed \(|[if]\d+|\)>|, )*\)>", text):
        return None
    return [_element(scalar, 64) for scalar in re.findall(r"\b[if]\d+", text)]


def _element(text: str, index_bits: int) -> Element:
    if vector := re.fullmatch(r"vector<((?:\d+x)*)(\w+)>", text):
        scalar = _element(vector[2], index_bits)
        lanes = tuple(int(part) for part in vector[1].split("x") if part) or (1,)
        return Element(scalar.dtype, scalar.bits, lanes, scalar.is_index)
    if text == "index":
        return Element(np.dtype(f"int{index_bits}"), index_bits, is_index=True)
    if (integer := re.fullmatch(r"([su]?)i(\d+)", text)) and int(integer[2]) <= 64:
        return Element(_integer_dtype(int(integer[2]), is_unsigned=integer[1] == "u"), int(integer[2]))
    if text in _COMPLEX:
        return Element(np.dtype(_COMPLEX[text]))
    if (dtype := float_dtype(text)) is not None:
        return Element(dtype)
    hint = "; a packed struct of scalars takes a tuple" if text.startswith("!llvm.struct") else ""
    raise UnsupportedType(f"no NumPy value stands for {text}{hint}")


def _integer_dtype(bits: int, is_unsigned: bool) -> np.dtype[Any]:
    sign = "u" if is_unsigned else ""
    if bits == 1:
        return np.dtype(np.bool_)
    if bits in (2, 4):
        return narrow_dtype(f"{sign}int{bits}")
    return np.dtype(f"{sign}int{max(1 << (bits - 1).bit_length(), 8)}")
