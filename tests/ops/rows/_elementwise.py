"""Makes a row of many elementwise ops on one set of inputs, in several shapes."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from ops.table import Row

SCALAR, ROW, MATRIX = (), (3,), (2, 2)
_BLOCK = 48
_FLOATS = {"f16": np.float16, "f32": np.float32, "f64": np.float64, "bf16": ml_dtypes.bfloat16}


def dtype_of(kind):
    """Integers are given as their bits, and as Python's beyond 64."""
    if kind in _FLOATS:
        return np.dtype(_FLOATS[kind])
    if kind.startswith("f"):
        return np.dtype(getattr(ml_dtypes, f"float{kind[1]}_{kind[2:].lower()}"))
    return np.dtype(object if bits_of(kind) > 64 else f"uint{max(1 << (bits_of(kind) - 1).bit_length(), 8)}")


def bits_of(kind):
    return 64 if kind == "index" else int(re.search(r"\d+", kind)[0])


def floats(values, kind):
    with np.errstate(all="ignore"):
        return np.asarray(values, np.float64).astype(dtype_of(kind))


def doubles(values):
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(np.float64)


def every_value(kind):
    return np.arange(2 ** bits_of(kind)).astype(f"u{dtype_of(kind).itemsize}").view(dtype_of(kind))


@dataclass
class Case:
    # Makes %r. `<i8>` stands for i8 in the row's shape, and the values whose names start with %r are its own.
    text: str
    kind: str
    # Gets the inputs, in the order in which the text first names them. Gives floats, or integers of either sign.
    expected: Callable
    # For floats, relative. Without one, even a zero's sign must be right.
    tolerance: float = 0


def table(form, inputs, cases, shapes=(SCALAR,), **more):
    """`inputs` has each value's type, and a function that gives its elements."""
    kinds = sorted({case.kind for case in cases})
    arguments = [f"%{name}s: memref<?x{_stored(kind)}>" for name, (kind, _) in inputs.items()]
    arguments += [f"%to_{kind}: memref<?x{_stored(kind)}>" for kind in kinds] + ["%count: index"]
    lines = ["%g = gpu.global_id x"]
    for shape in shapes:
        step = math.prod(shape)
        lines += [f"%step{step} = arith.constant {step} : index", f"%at{step} = arith.muli %g, %step{step} : index"]
        lines += [f"%is{step} = arith.cmpi ult, %at{step}, %count : index", f"scf.if %is{step} {{"]
        lines += [_load(name, kind, shape, f"%at{step}") for name, (kind, _) in inputs.items()]
        for number, case in enumerate(cases):
            text = re.sub(r"<(\w+\d\w*|index)>", lambda match, shape=shape: _shaped(match[1], shape), case.text)
            place = f"%rn = arith.constant {_row_number(cases, number, shapes, shape)} : index\n"
            place += f"%rs = arith.muli %rn, %count : index\n%rp = arith.addi %rs, %at{step} : index"
            lines.append(f"{text}\n{place}\n{_store(case.kind, shape)}".replace("%r", f"%v{number}_"))
        lines.append("}")

    known = {}

    def check(launch):
        if not known:
            given = {name: make() for name, (_, make) in inputs.items()}
            count = -(-max(map(len, given.values())) // _BLOCK) * _BLOCK
            given = {name: np.resize(values, count) for name, values in given.items()}
            known.update(given=given, count=count, expected=[_expected(case, given) for case in cases])
        count = known["count"]
        rows = {kind: sum(case.kind == kind for case in cases) * len(shapes) for kind in kinds}
        outs = {kind: _to_words(np.zeros(rows[kind] * count, dtype_of(kind)), kind) for kind in kinds}
        given = [_to_words(known["given"][name], kind) for name, (kind, _) in inputs.items()]
        launch(*given, *outs.values(), count, grid=count // _BLOCK, block=_BLOCK)
        for number, case in enumerate(cases):
            for shape in shapes:
                got = _from_words(outs[case.kind], case.kind).reshape(-1, count)
                row = got[_row_number(cases, number, shapes, shape)]
                _compare(case, shape, row, known["expected"][number], known["given"])

    names = sorted({name for case in cases for name in re.findall(r"\b(?:arith|math)\.\w+", case.text)})
    return Row(" ".join(names), form, ", ".join(arguments), "\n".join(lines), check, **more)


def _row_number(cases, number, shapes, shape):
    return sum(case.kind == cases[number].kind for case in cases[:number]) * len(shapes) + shapes.index(shape)


def _shaped(kind, shape):
    return f"vector<{'x'.join(map(str, shape))}x{kind}>" if shape else kind


def _stored(kind):
    """NumPy has no i128, so that travels as two words."""
    return "vector<2xi64>" if kind == "i128" else kind


def _to_words(values, kind):
    return np.stack([values % 2**64, values >> 64], axis=1).astype(np.uint64) if kind == "i128" else values


def _from_words(words, kind):
    return words[:, 0].astype(object) | words[:, 1].astype(object) << 64 if kind == "i128" else words


def _view(buffer, kind, view):
    if kind != "i128":
        return "", buffer
    return f"{view} = builtin.unrealized_conversion_cast {buffer} : memref<?xvector<2xi64>> to memref<?xi128>\n", view


def _load(name, kind, shape, at):
    setup, buffer = _view(f"%{name}s", kind, f"%{name}_view")
    if not shape:
        return f"{setup}%{name} = memref.load {buffer}[{at}] : memref<?x{kind}>"
    flat = f"vector<{math.prod(shape)}x{kind}>"
    load = f"%{name}_flat = vector.load {buffer}[{at}] : memref<?x{kind}>, {flat}"
    return f"{setup}{load}\n%{name} = vector.shape_cast %{name}_flat : {flat} to {_shaped(kind, shape)}"


def _store(kind, shape):
    setup, buffer = _view(f"%to_{kind}", kind, "%rview")
    if not shape:
        return f"{setup}memref.store %r, {buffer}[%rp] : memref<?x{kind}>"
    flat = f"vector<{math.prod(shape)}x{kind}>"
    cast = f"%rflat = vector.shape_cast %r : {_shaped(kind, shape)} to {flat}"
    return f"{setup}{cast}\nvector.store %rflat, {buffer}[%rp] : memref<?x{kind}>, {flat}"


def _names(case, given):
    return [name for name in dict.fromkeys(re.findall(r"%(\w+)", case.text)) if name in given]


def _expected(case, given):
    with np.errstate(all="ignore"):
        values = case.expected(*(given[name] for name in _names(case, given)))
    if case.kind.startswith(("f", "bf")):
        return doubles(values)
    return np.array([int(value) % 2 ** bits_of(case.kind) for value in values], object)


def _compare(case, shape, got, expected, given):
    if expected.dtype == object:
        is_right = got.astype(object) == expected
    else:
        got = doubles(got)
        is_right = (got == expected) & (np.signbit(got) == np.signbit(expected)) | np.isnan(got) & np.isnan(expected)
        if case.tolerance:
            is_right |= np.isclose(got, expected, rtol=case.tolerance, atol=0)
    first = np.argmin(is_right)
    operands = {name: given[name][first] for name in _names(case, given)}
    assert is_right.all(), f"{case.text} in {shape} of {operands} is {got[first]}, not {expected[first]}"
