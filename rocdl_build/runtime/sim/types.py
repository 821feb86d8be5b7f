"""The LLVM dialect's types, with their sizes on AMDGPU, and how the simulator holds their values.

A value is an array whose first axis runs over the threads, or has length 1 if all have the same. A vector has a second
axis. Integers are unsigned, in the smallest dtype that fits, and Python's beyond 64 bits. A pointer is 64 bits in every
address space. A struct, an array or a buffer resource is a tuple of values.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rocdl_build.runtime.dtypes import float_dtype
from rocdl_build.runtime.sim.errors import NotModelled

LDS, PRIVATE, FAT_POINTER, RESOURCE = 3, 5, 7, 8


@dataclass(frozen=True, eq=False)
class Type:
    kind: Literal["integer", "float", "pointer", "aggregate"]
    # Of the scalar, or of each element of a vector.
    bits: int
    dtype: np.dtype[Any]
    # A vector's length; 0 for anything else.
    lanes: int = 0
    # An array has one member, `repeat` times.
    members: tuple["Type", ...] = ()
    repeat: int = 1
    is_packed: bool = False
    space: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.lanes,) if self.lanes else ()

    @functools.cached_property
    def element(self) -> "Type":
        return Type(self.kind, self.bits, self.dtype, space=self.space)

    @functools.cached_property
    def size(self) -> int:
        """The bytes that a load or store touches."""
        if self.kind != "aggregate":
            return -(-self.bits * (self.lanes or 1) // 8)
        end = self.offsets[-1] + self.members[-1].stride if self.members else 0
        return round_up(end, self.alignment) * self.repeat

    @functools.cached_property
    def alignment(self) -> int:
        if self.kind == "aggregate":
            return 1 if self.is_packed else max((member.alignment for member in self.members), default=1)
        natural = 1 << (self.size - 1).bit_length()
        return natural if self.lanes else min(natural, 8)

    @property
    def stride(self) -> int:
        return round_up(self.size, self.alignment)

    @functools.cached_property
    def offsets(self) -> tuple[int, ...]:
        offsets, end = [], 0
        for member in self.members:
            offsets.append(end if self.is_packed else round_up(end, member.alignment))
            end = offsets[-1] + member.stride
        return tuple(offsets)

    def parts(self) -> Iterator[tuple[int, "Type"]]:
        """An aggregate's members, each with its offset."""
        for turn in range(self.repeat):
            for offset, member in zip(self.offsets, self.members, strict=True):
                yield offset + turn * member.stride, member


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


@functools.cache
def integer(bits: int, lanes: int = 0) -> Type:
    dtype = np.dtype(object if bits > 64 else f"uint{max(1 << (bits - 1).bit_length(), 8)}")
    return Type("integer", bits, dtype, lanes)


@functools.cache
def parse_type(text: str) -> Type:
    text = text.strip().removeprefix("!llvm.")
    if re.fullmatch(r"[su]?i\d+", text):
        return integer(int(text.partition("i")[2]))
    if (dtype := float_dtype(text)) is not None and dtype.itemsize > 1:
        return Type("float", dtype.itemsize * 8, dtype)
    if pointer := re.fullmatch(r"ptr(?:<(\d+)>)?", text):
        return _pointer(int(pointer[1] or 0))
    if (vector := re.fullmatch(r"vector<(\d+)x(.*)>", text)) and (item := parse_type(vector[2])).kind != "aggregate":
        return Type(item.kind, item.bits, item.dtype, int(vector[1]), space=item.space)
    if array := re.fullmatch(r"array<(\d+) x (.*)>", text):
        return Type("aggregate", 0, np.dtype(object), members=(parse_type(array[2]),), repeat=int(array[1]))
    if struct := re.fullmatch(r'struct<(?:".*?", )?(packed )?\((.*)\)>', text):
        members = tuple(map(parse_type, _split(struct[2])))
        return Type("aggregate", 0, np.dtype(object), members=members, is_packed=bool(struct[1]))
    raise NotModelled(f"the type {text}")


def _pointer(space: int) -> Type:
    if space in (RESOURCE, FAT_POINTER):
        # The base, the bytes that it covers, the flags, the stride; and for a fat pointer the offset.
        resource = (_pointer(0), integer(64), integer(32), integer(16))
        members = (*resource, integer(32)) if space == FAT_POINTER else resource
        return Type("aggregate", 0, np.dtype(object), members=members, space=space)
    return Type("pointer", 32 if space in (LDS, PRIVATE) else 64, np.dtype(np.uint64), space=space)


def _split(text: str) -> list[str]:
    """At the commas outside of brackets."""
    parts, depth = [""], 0
    for char in text:
        depth += {"<": 1, ">": -1}.get(char, 0)
        if char == "," and not depth:
            parts.append("")
        else:
            parts[-1] += char
    return [part for part in parts if part]
