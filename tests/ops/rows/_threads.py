"""Rows of cases on vectors of any shape and on buffers. A case's reference is plain Python for one thread."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
from ops.table import Row

THREADS = 4
DTYPES = {"i1": np.bool_, "index": np.int64, "bf16": ml_dtypes.bfloat16}
DTYPES |= {f"i{bits}": f"i{bits // 8}" for bits in (8, 16, 32, 64)} | {
    f"f{bits}": f"f{bits // 8}" for bits in (16, 32, 64)
}


@dataclass
class Case:
    # The types of %a, %b and so on, with "; " between them, then " -> " and the type of %r if there is one.
    signature: str
    # It has %t, and the indices %c0 to %c9.
    body: str
    # Gets the thread's number and its operands. It changes buffers in place, and returns %r.
    reference: Callable | None = None
    # By its letter: a buffer, or an operand's values for each thread. The others are small whole numbers.
    given: dict = field(default_factory=dict)

    @property
    def operands(self):
        kinds = self.signature.partition(" -> ")[0].strip()
        return dict(zip("abcdefgh", kinds.split("; ") if kinds else [], strict=False))

    @property
    def result(self):
        return self.signature.partition(" -> ")[2]


def shaped(shape, element, container="vector", more=""):
    return f"{container}<{''.join(f'{size}x' for size in shape)}{element}{more}>"


def parts(kind):
    """The shape and the element."""
    sizes, element = re.match(r"(?:\w+<)?((?:[\d?]+x)*)(\w+)", kind).groups()
    return [int(size.replace("?", "-1")) for size in sizes.split("x")[:-1]], element


def numbers(shape, element, random):
    """Every type holds them, and their sums are exact."""
    return random.integers(*((0, 2) if element == "i1" else (-3, 4)), shape).astype(DTYPES[element])


@dataclass
class View:
    """A buffer with a layout, in elements, inside a larger one that is checked as a whole."""

    shape: list
    strides: list
    offset: int = 0

    def of(self, storage):
        strides = [stride * storage.itemsize for stride in self.strides]
        return np.ndarray(self.shape, storage.dtype, storage, self.offset * storage.itemsize, strides)

    @property
    def span(self):
        return self.offset + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)) + 9


def _stored_as(kind):
    shape, element = parts(kind)
    return f"memref<?x{int(np.prod(shape))}x{element}>", shaped([int(np.prod(shape))], element)


def _load(name, kind):
    buffer, flat = _stored_as(kind)
    if not kind.startswith("vector"):
        return f"%{name} = memref.load %{name}s[%t, %c0] : {buffer}"
    return f"%{name}_flat = vector.load %{name}s[%t, %c0] : {buffer}, {flat}\n%{name} = vector.shape_cast %{name}_flat : {flat} to {kind}"


def _store(kind):
    buffer, flat = _stored_as(kind)
    if not kind.startswith("vector"):
        return f"memref.store %r, %rs[%t, %c0] : {buffer}"
    return f"%r_flat = vector.shape_cast %r : {kind} to {flat}\nvector.store %r_flat, %rs[%t, %c0] : {buffer}, {flat}"


def _text(number, case):
    """The case's arguments and lines, with its number in each name."""
    arguments, lines = [], []
    for name, kind in case.operands.items():
        if kind.startswith("memref"):
            arguments.append(f"%{name}: {kind}")
        else:
            arguments.append(f"%{name}s: {_stored_as(kind)[0]}")
            lines.append(_load(name, kind))
    lines.append(case.body)
    if case.result:
        arguments.append(f"%rs: {_stored_as(case.result)[0]}")
        lines.append(_store(case.result))
    return [
        re.sub(r"(%(?!t\b|c\d\b)|\^)(\w+)", rf"\1\2_{number}", text)
        for text in (", ".join(arguments), "\n".join(lines))
    ]


def _prepared(case, random):
    """The kernel's arguments, and pairs of an array and what it must hold afterwards."""
    arguments, copies, wanted = [], [], []
    for name, kind in case.operands.items():
        (shape, element), given = parts(kind), case.given.get(name)
        if isinstance(given, View):
            storage = np.arange(given.span).astype(DTYPES[element])
            wanted.append((storage, storage.copy()))
            arguments.append(given.of(storage))
            copies.append([given.of(wanted[-1][1])] * THREADS)
        elif kind.startswith("memref"):
            buffer = numbers(shape, element, random) if given is None else np.array(given, DTYPES[element])
            wanted.append((buffer, buffer.copy()))
            arguments.append(buffer)
            copies.append([wanted[-1][1]] * THREADS)
        else:
            values = numbers([THREADS, *shape], element, random) if given is None else np.array(given, DTYPES[element])
            arguments.append(values.reshape(THREADS, -1))
            copies.append(values.copy())
    results = [case.reference(thread, *(each[thread] for each in copies)) for thread in range(THREADS)]
    if case.result:
        expected = np.array(results).astype(DTYPES[parts(case.result)[1]]).reshape(THREADS, -1)
        arguments.append(np.zeros_like(expected))
        wanted.append((arguments[-1], expected))
    return arguments, wanted


def _check(cases, launch):
    random = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        prepared = [_prepared(case, random) for case in cases]
    launch(*(argument for arguments, _ in prepared for argument in arguments), block=THREADS)
    for case, (_, wanted) in zip(cases, prepared, strict=True):
        for got, expected in wanted:
            wide = np.float64 if got.dtype == ml_dtypes.bfloat16 else got.dtype
            np.testing.assert_array_equal(got.astype(wide), expected.astype(wide), case.body)


def row_of(ops, form, *cases, **more):
    arguments, bodies = zip(*(_text(number, case) for number, case in enumerate(cases)), strict=True)
    constants = [f"%c{number} = arith.constant {number} : index" for number in range(10)]
    check = (lambda launch: _check(cases, launch)) if cases[0].reference else None
    return Row(ops, form, ", ".join(filter(None, arguments)), "\n".join([*constants, *bodies]), check, **more)


def refused(ops, form, signature, body, refusal, **more):
    return row_of(ops, form, Case(signature, body), on="", refusal=refusal, **more)
