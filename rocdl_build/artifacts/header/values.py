"""The C types in which a launch function takes scalars and the lanes of vectors."""

import math
import re
from typing import NamedTuple

_FLOATS = {"f32": "float", "f64": "double"}


class Lanes(NamedTuple):
    element: str
    c_type: str
    bits: int
    total: int
    per_row: int
    # In bytes.
    row_size: int


def scalar_type(kind: str) -> str | None:
    """A float that C lacks is given as its bits."""
    if not 0 < (bits := _bits(kind)) <= 64:
        return None
    return _FLOATS.get(kind, f"{'' if kind[0] in 'si' else 'u'}int{max(_power_of_two(bits), 8)}_t")


def lanes_of(kind: str, size: int) -> Lanes | None:
    """None unless it is a vector of `size` bytes whose lanes C has a type for."""
    if not (vector := re.fullmatch(r"vector<((?:\d+x)*)(\w+)>", kind)):
        return None
    *outer, per_row = [int(part) for part in vector[1].split("x") if part] or [1]
    rows, element = math.prod(outer), vector[2]
    bits = size * 8 // (rows * _power_of_two(per_row)) if element == "index" else _bits(element)
    c_type = {"index": "int64_t", "i1": "uint8_t"}.get(element) or scalar_type(element)
    row_size = _power_of_two(-(-per_row * bits // 8))
    return (
        Lanes(element, c_type, bits, rows * per_row, per_row, row_size) if c_type and rows * row_size == size else None
    )


def _bits(kind: str) -> int:
    found = re.fullmatch(r"(?:[su]?i|b?f)(\d+)(?:E\w+)?", kind)
    return int(found[1]) if found else 0


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
