"""The parts of a memref or tensor type, from its text."""

import functools
import re
from typing import NamedTuple

# None stands for `?`.
Sizes = tuple[int | None, ...]

_SHAPED = re.compile(r"(memref|tensor)<((?:[\d?]+x)*)(vector<[^>]*>|complex<\w+>|\w+)(, .*)?>")
_STRIDED = re.compile(r"strided<\[(.*?)\](?:, offset: ([-\d?]+))?>")


class ShapedType(NamedTuple):
    is_tensor: bool
    shape: Sizes
    element: str
    # None unless the layout is spelt `strided<…>`.
    strides: Sizes | None
    offset: int | None
    # The layout and the memory space, as text.
    rest: str

    @property
    def has_affine_layout(self) -> bool:
        return "affine_map" in self.rest


@functools.lru_cache(maxsize=1024)
def parse_shaped(text: str) -> ShapedType | None:
    """None for any other type."""
    if not (found := _SHAPED.fullmatch(text)):
        return None
    rest, strides, offset = found[4] or "", None, None
    if strided := _STRIDED.search(rest):
        strides, offset = _sizes(strided[1], ","), strided[2]
    return ShapedType(found[1] == "tensor", _sizes(found[2], "x"), found[3], strides, _size(offset or "0"), rest)


def _size(text: str) -> int | None:
    return None if text.strip() == "?" else int(text)


def _sizes(text: str, separator: str) -> Sizes:
    return tuple(_size(part) for part in text.split(separator) if part)
