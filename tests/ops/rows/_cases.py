"""Rows of many small cases. In each, a thread loads some operands, runs one op, and stores the result."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from ops.table import Row

DTYPES = {
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "bf16": ml_dtypes.bfloat16,
    "i4": np.int8,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
    "f6E2M3FN": ml_dtypes.float6_e2m3fn,
    "f6E3M2FN": ml_dtypes.float6_e3m2fn,
    "ui8": np.uint8,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
}
RANDOM = np.random.default_rng(0)


@dataclass
class Case:
    # Without its result's name. The operands are %a, %b and so on.
    op: str
    # The types of the operands, and last that of the result.
    types: list
    # Gets the wave size. Gives the operands and last the result, each with a row for each lane. NaN is any result.
    values: Callable | None = None


def vector(length, element):
    return f"vector<{length}x{element}>" if length > 1 else element


def small(*shape):
    """Whole numbers that every format holds, and whose sums are exact."""
    return RANDOM.integers(-3, 4, shape)


def _parts(kind):
    """The length, the element, and its bits."""
    length, element = re.fullmatch(r"(?:vector<(\d+)x)?(\w+)>?", kind).groups()
    return int(length or 1), element, int(re.search(r"\d+", element)[0])


def _words(kind):
    """Every type is kept as the bytes of a vector, so that no layout of narrow types is involved."""
    length, _, bits = _parts(kind)
    return f"vector<{length * bits // 8}xi8>"


def _memref(kind):
    return _words(kind).replace("vector<", "memref<?x")


def _cast(result, source, old, new):
    if old == new:
        return f"{result} = vector.shape_cast {source} : {old} to {new}"
    if "vector" in old and "vector" in new:
        return f"{result} = vector.bitcast {source} : {old} to {new}"
    if "vector" in old:
        one = f"vector<1x{new}>"
        return _cast(f"{result}_", source, old, one) + f"\n{result} = vector.extract {result}_[0] : {new} from {one}"
    one = f"vector<1x{old}>"
    return f"{result}_ = vector.broadcast {source} : {old} to {one}\n" + _cast(result, f"{result}_", one, new)


def _lines(number, case):
    *operands, result = case.types
    for letter, kind in zip("abcde", operands, strict=False):
        name = f"%{letter}{number}"
        yield f"{name}_bytes = vector.load {name}s[%t, %z] : {_memref(kind)}, {_words(kind)}"
        yield _cast(name, f"{name}_bytes", _words(kind), kind)
    yield f"%r{number} = " + re.sub(r"%([a-e])\b", rf"%\g<1>{number}", case.op)
    yield _cast(f"%r{number}_bytes", f"%r{number}", result, _words(result))
    yield f"vector.store %r{number}_bytes, %r{number}s[%t, %z] : {_memref(result)}, {_words(result)}"


def packed(numbers, kind):
    """A row of bytes for each lane, with the first element lowest."""
    length, element, bits = _parts(kind)
    elements = np.ascontiguousarray(np.reshape(numbers, (-1, length)).astype(DTYPES[element]))
    if bits >= 8:
        return elements.view(np.uint8)
    fields = np.unpackbits(elements.view(np.uint8)[..., None], axis=2, count=bits, bitorder="little")
    return np.packbits(fields.reshape(len(elements), -1), axis=1, bitorder="little")


def _check(cases, launch):
    """In two waves, of which the second repeats the first."""
    arrays, wanted = [], []
    for case in cases:
        *operands, result = (np.concatenate([each, each]) for each in case.values(launch.wave_size))
        arrays += [packed(each, kind) for each, kind in zip(operands, case.types, strict=False)]
        expected = packed(np.nan_to_num(result), case.types[-1])
        arrays.append(np.zeros_like(expected))
        counts = ~np.isnan(result.astype(float)).reshape(len(result), -1)
        counts = True if counts.all() else np.repeat(counts, expected.shape[1] // counts.shape[1], axis=1)
        wanted.append((arrays[-1], expected, counts))
    launch(*arrays, block=2 * launch.wave_size)
    for case, (got, expected, counts) in zip(cases, wanted, strict=True):
        np.testing.assert_array_equal(got * counts, expected * counts, case.op)


def row_of(op, form, cases, **more):
    arguments, body = [], ["%z = arith.constant 0 : index"]
    for number, case in enumerate(cases):
        letters = [*"abcde"[: len(case.types) - 1], "r"]
        arguments += [f"%{letter}{number}s: {_memref(kind)}" for letter, kind in zip(letters, case.types, strict=True)]
        body += _lines(number, case)
    check = (lambda launch: _check(cases, launch)) if cases[0].values and "instruction" not in more else None
    return Row(op, form, ", ".join(arguments), "\n".join(body), check, **more)
