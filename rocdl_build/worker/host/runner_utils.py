"""The functions of MLIR's libmlir_runner_utils, which print and compare memrefs. The text is the same to the byte."""

import math
import sys
import time
from typing import Any

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.signature import Element, parse_kind
from rocdl_build.worker.host.native import I64, POINTER, MemRef, Supplied

# The element type that each suffix stands for. An index prints as unsigned.
_ELEMENTS = {
    "I8": "i8",
    "I16": "i16",
    "I32": "i32",
    "I64": "i64",
    "Ind": "ui64",
    "F16": "f16",
    "BF16": "bf16",
    "F32": "f32",
    "F64": "f64",
    "C32": "complex<f32>",
    "C64": "complex<f64>",
}
_RANKS = range(5)
# Other types must be equal.
_RELATIVE_TOLERANCES = {"f32": 1e-6, "f64": 1e-12}
_MOST_MISMATCHES_SHOWN = 10


def functions() -> dict[str, Supplied]:
    supplied = {"_mlir_ciface_nanoTime": Supplied(time.time_ns, (), I64)}
    for suffix, element in _ELEMENTS.items():
        supplied |= _functions_for(suffix, element)
    return supplied


def _functions_for(suffix: str, element: str) -> dict[str, Supplied]:
    def print_unranked(memref: MemRef) -> None:
        _print("Unranked Memref", memref, element)

    def print_ranked(rank: int) -> Supplied:
        return Supplied(lambda descriptor: _print("Memref", MemRef.at(descriptor, rank), element), (POINTER,))

    def print_shape(address: int) -> None:
        sys.stdout.write(f"Unranked Memref {_layout(MemRef.unranked_at(address))}\n")

    def verify(rank: int, actual: int, expected: int) -> int:
        return _mismatches(MemRef.at(actual, rank), MemRef.at(expected, rank), element)

    def verify_unranked(actual: int, expected: int) -> int:
        return _mismatches(MemRef.unranked_at(actual), MemRef.unranked_at(expected), element)

    return {
        f"printMemref{suffix}": Supplied(lambda rank, at: print_unranked(MemRef.at(at, rank)), (I64, POINTER)),
        f"_mlir_ciface_printMemref{suffix}": Supplied(lambda at: print_unranked(MemRef.unranked_at(at)), (POINTER,)),
        f"_mlir_ciface_printMemrefShape{suffix}": Supplied(print_shape, (POINTER,)),
        **{f"_mlir_ciface_printMemref{rank}d{suffix}": print_ranked(rank) for rank in _RANKS},
        f"verifyMemRef{suffix}": Supplied(verify, (I64, POINTER, POINTER), I64),
        f"_mlir_ciface_verifyMemRef{suffix}": Supplied(verify_unranked, (POINTER, POINTER), I64),
    }


def _read(memref: MemRef, element: str) -> Array:
    kind = parse_kind(element)
    assert isinstance(kind, Element)
    return memref.read(kind.dtype)


def _layout(memref: MemRef) -> str:
    return (
        f"base@ = {memref.aligned:#x} rank = {len(memref.sizes)} offset = {memref.offset} "
        f"sizes = {list(memref.sizes)} strides = {list(memref.strides)}"
    )


def _print(title: str, memref: MemRef, element: str) -> None:
    data = _nested(np.atleast_1d(_read(memref, element)), depth=1)
    sys.stdout.write(f"{title} {_layout(memref)} data = \n{data}\n")


def _nested(array: Array, depth: int) -> str:
    """Each entry but the first is indented by its depth, even within a line."""
    indent = " " * depth
    if array.ndim == 1:
        return "[" + f", {indent}".join(map(_number, array)) + "]"
    return "[" + f", \n{indent}".join(_nested(part, depth + 1) for part in array) + "]"


def _number(value: Any) -> str:
    """As a C++ stream prints it, which takes an 8-bit integer for a character."""
    if isinstance(value, np.int8):
        return value.tobytes().decode("utf-8", "surrogateescape")
    if isinstance(value, np.integer):
        return str(value)
    if isinstance(value, np.complexfloating):
        return f"({_number(value.real)},{_number(value.imag)})"
    number = float(value)
    return "-nan" if math.isnan(number) and math.copysign(1, number) < 0 else f"{number:g}"


def _mismatches(actual: MemRef, expected: MemRef, element: str) -> int:
    """How many elements differ, or -1 if the layouts do."""
    if (actual.offset, actual.sizes, actual.strides) != (expected.offset, expected.sizes, expected.strides):
        sys.stderr.write(f"{_layout(actual)}\n{_layout(expected)}\n")
        return -1
    got, wanted = _read(actual, element), _read(expected, element)
    with np.errstate(all="ignore"):
        if tolerance := _RELATIVE_TOLERANCES.get(element):
            agrees = np.isfinite(got) & np.isfinite(wanted) & (abs(got - wanted) <= tolerance * abs(wanted))
        else:
            agrees = got == wanted
    wrong = np.argwhere(~agrees)
    for index in map(tuple, wrong[:_MOST_MISMATCHES_SHOWN]):
        offset = actual.offset + sum(place * stride for place, stride in zip(index, actual.strides, strict=True))
        sys.stderr.write(f"{_number(got[index])} != {_number(wanted[index])} offset = {offset}\n")
    return len(wrong)
