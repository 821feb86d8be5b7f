"""A C header with a gpu module's bundle and an argument struct for each kernel."""

import re
from collections.abc import Iterator, Mapping, Sequence

from rocdl_build.artifacts.code_object import Argument, KernelInfo

_FLOATS = {"f32": ("float", 4), "f64": ("double", 8)}
_PRELUDE = """/* Written by rocdl-build. */
#ifndef {guard}
#define {guard}

#include <assert.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>
"""


def identifier(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]", "_", text)
    return name if name[:1].isalpha() else f"k{name}"


def _c_string(text: str) -> str:
    plain = re.compile(rb"[\w .$-]")
    return '"' + "".join(chr(c) if plain.fullmatch(bytes([c])) else f"\\{c:03o}" for c in text.encode()) + '"'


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


def _declaration(name: str, kind: str, argument: Argument) -> str:
    if kind.startswith("!llvm.ptr") and argument.size == 8:
        return f"void *{name}"
    element = vector[1] if (vector := re.fullmatch(r"vector<\d+x(\w+)>", kind)) else kind
    if element in ("i8", "i16", "i32", "i64"):
        c_type, size = f"int{element[1:]}_t", int(element[1:]) // 8
    else:
        # C has no portable 16-bit float, so those are given as their bits; anything else as its bytes.
        c_type, size = _FLOATS.get(element, ("uint16_t", 2) if element in ("f16", "bf16") else ("uint8_t", 1))
    count = argument.size // size
    return f"{c_type} {name}" + (f"[{count}]" if count != 1 else "")


def _struct(name: str, kernel: KernelInfo, lowered: Sequence[str], source: Sequence[str]) -> Iterator[str]:
    yield f"#define {name}_name {_c_string(kernel.name)}"
    end = 0
    fields = _field_names(source, len(kernel.arguments))
    kinds = lowered if len(lowered) == len(fields) else [""] * len(fields)
    yield f"typedef struct {name}_args {{"
    for field, kind, argument in zip(fields, kinds, kernel.arguments, strict=True):
        if argument.offset > end:
            yield f"  uint8_t padding{end}[{argument.offset - end}];"
        yield f"  {_declaration(field, kind, argument)};"
        end = argument.offset + argument.size
    if not fields:
        yield "  uint8_t unused;"
    yield f"}} {name}_args;"
    for field, argument in zip(fields, kernel.arguments, strict=True):
        yield f'static_assert(offsetof({name}_args, {field}) == {argument.offset}, "kernel argument layout");'


def write_header(
    prefix: str,
    bundle: bytes,
    kernels: Sequence[KernelInfo],
    lowered: Mapping[str, Sequence[str]],
    source: Mapping[str, Sequence[str]],
) -> bytes:
    """`lowered` and `source` give each kernel's argument types after and before lowering."""
    prefix = identifier(prefix)
    lines = [_PRELUDE.format(guard=f"ROCDL_BUILD_{prefix}_H")]
    taken = set()
    for kernel in kernels:
        name = identifier(f"{prefix}_{kernel.name}")
        while name in taken:
            name += "_"
        taken.add(name)
        lines += [*_struct(name, kernel, lowered[kernel.name], source.get(kernel.name, ())), ""]
    lines.append(f"alignas(4096) static const unsigned char {prefix}_bundle[{len(bundle)}] = {{")
    lines += [",".join(map(str, bundle[start : start + 32])) + "," for start in range(0, len(bundle), 32)]
    return "\n".join([*lines, "};", "", "#endif", ""]).encode()
