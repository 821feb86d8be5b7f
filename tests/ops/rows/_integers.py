"""The integer ops of arith and math, for any width, against Python's integers."""

import functools
import operator
import random

import numpy as np
from ops.rows._elementwise import Case, bits_of, dtype_of

_ORDERS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}


def signed(number, bits):
    return number - (number >> bits - 1 << bits)


def inputs(kind):
    """%x and %y take any values. %x can be divided by %d, and shifted by %n."""
    bits = bits_of(kind)
    rng, top = random.Random(bits), 2 ** (bits - 1)
    edges = [number % 2**bits for number in (0, 1, -1, 2, -3, top, top - 1, top + 1)]
    pairs = [(x, y) for x in edges for y in edges]
    pairs += [(rng.getrandbits(bits), rng.getrandbits(bits) >> rng.randrange(bits)) for _ in range(32)]
    columns = {
        "x": [x for x, _ in pairs],
        "y": [y for _, y in pairs],
        "d": [1 if y == 0 or (x, y) == (top, 2**bits - 1) else y for x, y in pairs],
        "n": [y % bits for _, y in pairs],
    }
    return {name: (kind, functools.partial(np.array, values, dtype_of(kind))) for name, values in columns.items()}


def _each(function, bits=0):
    """With `bits`, the function sees the signs."""

    def expected(*arrays):
        rows = zip(*(array.tolist() for array in arrays), strict=True)
        return [function(*(signed(number, bits) if bits else number for number in row)) for row in rows]

    return expected


def _towards_zero(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def _ceiling(x, y):
    return -(-x // y)


def _power(x, y, bits):
    return pow(x, y, 2**bits) if y >= 0 else x ** (y % 2) * (abs(x) == 1)


def plain(kind):
    bits = bits_of(kind)
    unsigned = {
        "arith.addi %x, %y": operator.add,
        "arith.subi %x, %y": operator.sub,
        "arith.muli %x, %y": operator.mul,
        "arith.andi %x, %y": operator.and_,
        "arith.ori %x, %y": operator.or_,
        "arith.xori %x, %y": operator.xor,
        "arith.maxui %x, %y": max,
        "arith.minui %x, %y": min,
        "arith.shli %x, %n": operator.lshift,
        "arith.shrui %x, %n": operator.rshift,
        "arith.shrsi %x, %n": lambda x, n: signed(x, bits) >> n,
    }
    cases = [Case(f"%r = {text} : <{kind}>", kind, _each(function)) for text, function in unsigned.items()]
    cases += [Case(f"%r = arith.{f.__name__}si %x, %y : <{kind}>", kind, _each(f, bits)) for f in (min, max)]
    text = f"%r0 = arith.cmpi slt, %x, %y : <{kind}>\n%r = arith.select %r0, %x, %n : <i1>, <{kind}>"
    return [*cases, Case(text, kind, _each(lambda x, y, n: x if signed(x, bits) < signed(y, bits) else n))]


def divisions(kind):
    unsigned = {"divui": operator.floordiv, "remui": operator.mod, "ceildivui": _ceiling}
    with_sign = {
        "divsi": _towards_zero,
        "remsi": lambda x, y: x - y * _towards_zero(x, y),
        "floordivsi": operator.floordiv,
        "ceildivsi": _ceiling,
    }
    # In one bit, -1 / -1 overflows.
    functions = {name: _each(function) for name, function in unsigned.items()}
    functions |= {name: _each(function, bits_of(kind)) for name, function in with_sign.items() if kind != "i1"}
    return [Case(f"%r = arith.{name} %x, %d : <{kind}>", kind, function) for name, function in functions.items()]


def comparisons(kind):
    functions = {"eq": _each(operator.eq), "ne": _each(operator.ne)}
    for name, function in _ORDERS.items():
        functions |= {f"u{name}": _each(function), f"s{name}": _each(function, bits_of(kind))}
    return [Case(f"%r = arith.cmpi {name}, %x, %y : <{kind}>", "i1", each) for name, each in functions.items()]


def extended(kind):
    bits, flagged = bits_of(kind), f"<{kind}>, <i1>"
    return [
        Case(f"%r, %r1 = arith.addui_extended %x, %y : {flagged}", kind, _each(operator.add)),
        Case(f"%r0, %r = arith.addui_extended %x, %y : {flagged}", "i1", _each(lambda x, y: x + y >> bits)),
        Case(f"%r, %r1 = arith.subui_extended %x, %y : {flagged}", kind, _each(operator.sub)),
        Case(f"%r0, %r = arith.subui_extended %x, %y : {flagged}", "i1", _each(operator.lt)),
        Case(f"%r0, %r = arith.mului_extended %x, %y : <{kind}>", kind, _each(lambda x, y: x * y >> bits)),
        Case(f"%r0, %r = arith.mulsi_extended %x, %y : <{kind}>", kind, _each(lambda x, y: x * y >> bits, bits)),
    ]


def casts(kind):
    bits, cases = bits_of(kind), []
    for other in {"i1", "i4", "i32", "i128", "index"} - {kind}:
        if "index" in (kind, other):
            names = {"index_cast": bits, "index_castui": 0}
        else:
            names = {"trunci": 0} if bits_of(other) < bits else {"extsi": bits, "extui": 0}
        cases += [Case(f"%r = arith.{n} %x : <{kind}> to <{other}>", other, _each(int, s)) for n, s in names.items()]
    return sorted(cases, key=lambda case: case.text)


def flagged(kind):
    """Each promise holds for every input."""
    bits = bits_of(kind)
    odd = f"%r0 = arith.remui %x, %d : <{kind}>\n%r1 = arith.subi %x, %r0 : <{kind}>\n"
    return [
        Case(f"%r = arith.addi %n, %n overflow<nsw, nuw> : <{kind}>", kind, _each(lambda n: 2 * n)),
        Case(f"%r = arith.muli %n, %n overflow<nsw> : <{kind}>", kind, _each(lambda n: n * n)),
        Case(f"%r = arith.trunci %n overflow<nsw, nuw> : <{kind}> to <i8>", "i8", _each(int)),
        Case(f"%r = arith.extui %n nneg : <{kind}> to <i{2 * bits}>", f"i{2 * bits}", _each(int)),
        Case(f"{odd}%r = arith.divui %r1, %d exact : <{kind}>", kind, _each(operator.floordiv)),
    ]


def of_math(kind):
    bits = bits_of(kind)
    cases = {
        "absi %x": _each(abs, bits),
        "ctpop %x": _each(int.bit_count),
        "ctlz %x": _each(lambda x: bits - x.bit_length()),
        "cttz %x": _each(lambda x: (x & -x).bit_length() - 1 if x else bits),
        "ipowi %d, %y": _each(functools.partial(_power, bits=bits), bits),
    }
    return [Case(f"%r = math.{text} : <{kind}>", kind, function) for text, function in cases.items()]
