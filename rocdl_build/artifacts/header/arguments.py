"""The struct that lies as a kernel's arguments do."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rocdl_build.artifacts.code_object import Argument
from rocdl_build.artifacts.header.function import Function

POINTER = "void *"
_FLOATS = {"f32": ("float", 4), "f64": ("double", 8)}


class Field(NamedTuple):
    name: str
    c_type: str
    # Over 1 for an array.
    length: int
    slot: Argument


def c_string(text: str) -> str:
    plain = re.compile(rb"[\w .$-]")
    return '"' + "".join(chr(c) if plain.fullmatch(bytes([c])) else f"\\{c:03o}" for c in text.encode()) + '"'


def declaration(c_type: str, name: str, length: int = 1) -> str:
    return c_type + ("" if c_type.endswith("*") else " ") + name + (f"[{length}]" if length != 1 else "")


def fields_of(function: Function) -> list[Field]:
    slots = function.info.arguments
    kinds = function.lowered if len(function.lowered) == len(slots) else [""] * len(slots)
    return list(map(_field, _field_names(function.first, len(slots)), kinds, slots))


def _field_names(source_types: Sequence[str], count: int) -> list[str]:
    """A memref is passed as its descriptor's fields, unless the kernel takes bare pointers."""
    names = []
    for position, kind in enumerate(source_types):
        if shape := re.match(r"memref<((?:[\d?]+x)*)", kind):
            axes = range(shape[1].count("x"))
            parts = ["allocated", "aligned", "offset", *(f"size{n}" for n in axes), *(f"stride{n}" for n in axes)]
            names += [f"arg{position}_{part}" for part in parts]
        else:
            names.append(f"arg{position}")
    return names if len(names) == count else [f"arg{position}" for position in range(count)]


def _field(name: str, kind: str, slot: Argument) -> Field:
    # One that is `llvm.byref` lies where its value would.
    if kind.startswith("!llvm.ptr") and slot.size == 8 and slot.offset % 8 == 0:
        return Field(name, POINTER, 1, slot)
    element = vector[1] if (vector := re.fullmatch(r"vector<\d+x(\w+)>", kind)) else kind
    if element in ("i8", "i16", "i32", "i64"):
        c_type, size = f"int{element[1:]}_t", int(element[1:]) // 8
    else:
        # C has no portable 16-bit float, so those are given as their bits; anything else as its bytes.
        c_type, size = _FLOATS.get(element, ("uint16_t", 2) if element in ("f16", "bf16") else ("uint8_t", 1))
    return Field(name, c_type, slot.size // size, slot)


def argument_struct(stem: str, function: Function) -> Iterator[str]:
    end, fields = 0, fields_of(function)
    yield f"typedef struct {stem}_args {{"
    for field in fields:
        if field.slot.offset > end:
            yield f"  uint8_t padding{end}[{field.slot.offset - end}];"
        yield f"  {declaration(field.c_type, field.name, field.length)};"
        end = field.slot.offset + field.slot.size
    if not fields:
        yield "  uint8_t unused;"
    yield f"}} {stem}_args;"
    for field in fields:
        yield f'static_assert(offsetof({stem}_args, {field.name}) == {field.slot.offset}, "kernel argument layout");'
