"""The float ops of arith and math, for any type, against NumPy and exact rational arithmetic."""

import functools
import itertools
import math
import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
from ops.rows._elementwise import Case, bits_of, doubles, dtype_of, every_value, floats
from ops.rows._exact import MODES, SCALE, rounded

_BASIC = {"addf": operator.add, "subf": operator.sub, "mulf": operator.mul, "divf": operator.truediv}
_ORDERS = {"eq": np.equal, "gt": np.greater, "ge": np.greater_equal, "lt": np.less, "le": np.less_equal}
_SAME_NAME = "sin cos tan sinh cosh tanh exp exp2 expm1 log log2 log10 log1p sqrt cbrt"
_LIBRARY = {
    **{f"{name} %x": getattr(np, name) for name in _SAME_NAME.split()},
    **{f"a{name} %x": getattr(np, f"arc{name}") for name in ["sin", "cos", "tan", "sinh", "tanh"]},
    "acosh %y": np.arccosh,
    "atan2 %x, %y": np.arctan2,
    "powf %x, %y": np.power,
    "erf %x": np.vectorize(math.erf),
    "erfc %x": np.vectorize(math.erfc),
    "rsqrt %x": lambda x: x**-0.5,
}


@functools.cache
def _hard_triples(kind):
    if bits_of(kind) <= 6:
        values = every_value(kind)
        return np.repeat(values, len(values)), np.tile(values, len(values)), np.resize(values[1:], len(values) ** 2)
    info, rng = ml_dtypes.finfo(dtype_of(kind)), np.random.default_rng(5)
    sizes = doubles([0, info.smallest_subnormal, info.smallest_normal, info.eps / 2, 1, 1 + info.eps, 2.5, info.max])
    values = [*sizes, *-sizes, np.inf, -np.inf, np.nan]
    x, y = floats(list(itertools.product(values, values)), kind).T
    anything = rng.integers(0, 256, (3, 90 * x.itemsize), np.uint8).view(x.dtype)
    close = floats(rng.normal(size=(2, 90)), kind)
    cancelling = floats(-doubles(close[0]) * doubles(close[1]), kind)
    parts = [(x, y, np.resize(floats(values[:-2], kind), len(x))), anything, (*close, cancelling)]
    return tuple(np.concatenate(column) for column in zip(*parts, strict=True))


def inputs(kind):
    """%x, %y and %z take zeros, subnormals, the largest numbers, infinities and NaN. %z often cancels %x * %y."""
    return {name: (kind, lambda at=at: _hard_triples(kind)[at]) for at, name in enumerate("xyz")}


def tame_inputs(kind):
    """Within the domain of every function."""
    return {
        "x": (kind, lambda: floats(np.linspace(0.3, 0.7, 48), kind)),
        "y": (kind, lambda: floats(np.linspace(1.1, 1.9, 48), kind)),
        "n": ("i32", lambda: np.arange(-3, 4, dtype="i4")),
    }


def _case(text, kind, function, tolerance=0):
    return Case(text, kind, lambda *arrays: floats(function(*map(doubles, arrays)), kind), tolerance)


def _exactly(function, kind, mode):
    def one(*numbers):
        plain = function(*map(np.float64, numbers))
        if not all(map(math.isfinite, numbers)):
            # In an fma, a finite product does not overflow.
            is_only_addend = len(numbers) == 3 and all(map(math.isfinite, numbers[:2]))
            return rounded(numbers[2] if is_only_addend else plain, kind, mode)
        if function is operator.truediv and numbers[1] == 0:
            return rounded(plain, kind, mode)
        if exact := function(*map(Fraction, numbers)):
            return rounded(exact, kind, mode)
        if mode == "downward" and function not in (operator.mul, operator.truediv):
            # A sum that is zero is negative then, unless both terms are positive.
            plain = -function(*(-number if len(numbers) == 2 or at else number for at, number in enumerate(numbers)))
        return rounded(plain, kind, mode)

    return lambda *arrays: list(map(one, *(doubles(array).tolist() for array in arrays)))


def basic(kind, modes=("",)):
    """A format with no NaN cannot show 0 / 0."""
    names = [name for name in _BASIC if name != "divf" or bits_of(kind) >= 8]
    return [
        Case(f"%r = arith.{name} %x, %y {mode} : <{kind}>", kind, _exactly(_BASIC[name], kind, mode or MODES[0]))
        for name in names
        for mode in modes
    ]


def fast(kind):
    """The flags allow a result that is a little off."""
    functions = {f"arith.{name} %x, %y": each for name, each in _BASIC.items()}
    functions |= {"arith.maximumf %x, %y": np.maximum, "math.exp %x": np.exp, "math.sqrt %x": np.sqrt}
    tolerance = 8 * float(ml_dtypes.finfo(dtype_of(kind)).eps)
    return [_case(f"%r = {text} fastmath<fast> : <{kind}>", kind, each, tolerance) for text, each in functions.items()]


def fused(kind, modes=("",)):
    return [
        Case(f"%r = math.fma %x, %y, %z {mode} : <{kind}>", kind, _exactly(_fma, kind, mode or MODES[0]))
        for mode in modes
    ]


def _fma(x, y, z):
    return x * y + z


def _extreme(function, is_minimum):
    """-0 counts as less than +0."""
    return lambda x, y: np.where((x == y) & (np.signbit(x) == is_minimum), x, np.where(x == y, y, function(x, y)))


def exact(kind):
    least = float(ml_dtypes.finfo(dtype_of(kind)).smallest_normal)
    functions = {
        "negf %x": np.negative,
        "remf %x, %y": np.fmod,
        "maximumf %x, %y": _extreme(np.maximum, False),
        "minimumf %x, %y": _extreme(np.minimum, True),
        "maxnumf %x, %y": _extreme(np.fmax, False),
        "minnumf %x, %y": _extreme(np.fmin, True),
        "flush_denormals %x": lambda x: np.where(abs(x) < least, x * 0, x),
    }
    cases = [_case(f"%r = arith.{text} : <{kind}>", kind, each) for text, each in functions.items()]
    word = f"i{bits_of(kind)}"
    cases.append(Case(f"%r = arith.bitcast %x : <{kind}> to <{word}>", word, lambda x: x.view(dtype_of(word))))
    return [case for case in cases if "remf" not in case.text or bits_of(kind) >= 8]


def comparisons(kind):
    functions = {"false": lambda x, y: x < x, "ord": lambda x, y: (x == x) & (y == y)}
    functions |= {"one": lambda x, y: (x < y) | (x > y), **{f"o{name}": each for name, each in _ORDERS.items()}}
    opposites = {"true": "false", "uno": "ord", "ueq": "one", "une": "oeq"}
    opposites |= {"ugt": "ole", "uge": "olt", "ult": "oge", "ule": "ogt"}
    functions |= {name: lambda x, y, f=functions[other]: ~f(x, y) for name, other in opposites.items()}
    return [
        Case(f"%r = arith.cmpf {name}, %x, %y : <{kind}>", "i1", lambda x, y, f=each: f(doubles(x), doubles(y)))
        for name, each in functions.items()
    ]


def exact_math(kind):
    least = float(ml_dtypes.finfo(dtype_of(kind)).smallest_normal)
    functions = {
        **{f"{name} %x": getattr(np, name) for name in ("ceil", "floor", "trunc")},
        "absf %x": np.abs,
        "roundeven %x": np.rint,
        "round %x": lambda x: np.where(abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x)),
    }
    tests = {"isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite}
    tests["isnormal"] = lambda x: np.isfinite(x) & (abs(x) >= least)
    cases = [_case(f"%r = math.{text} : <{kind}>", kind, each) for text, each in functions.items()]
    cases += [Case(f"%r = math.{n} %x : <{kind}>", "i1", lambda x, f=f: f(doubles(x))) for n, f in tests.items()]
    return cases if kind == SCALE else [*cases, _case(f"%r = math.copysign %x, %y : <{kind}>", kind, np.copysign)]


def library(kind, flags=""):
    tolerance = 8 * float(ml_dtypes.finfo(dtype_of(kind)).eps) if bits_of(kind) > 16 else 2e-3
    functions = {f"%r = math.{text} {flags} : <{kind}>": each for text, each in _LIBRARY.items()}
    functions |= {
        f"%r, %r1 = math.sincos %x {flags} : <{kind}>": np.sin,
        f"%r0, %r = math.sincos %x {flags} : <{kind}>": np.cos,
        f"%r = math.clampf %y to [%x, %y] {flags} : <{kind}>": lambda y, x: y,
        f"%r0 = arith.negf %y : <{kind}>\n%r = math.clampf %r0 to [%x, %y] {flags} : <{kind}>": lambda y, x: x,
    }
    cases = [_case(text, kind, each, tolerance) for text, each in functions.items()]
    for power in ("i8", "i32", "i64"):
        cast = {"i8": "arith.trunci", "i32": "arith.bitcast", "i64": "arith.extsi"}[power]
        text = f"%r0 = {cast} %n : <i32> to <{power}>\n%r = math.fpowi %y, %r0 {flags} : <{kind}>, <{power}>"
        cases.append(_case(text, kind, lambda n, y: y**n, tolerance))
    return cases


def chained(kind):
    """The first result is rounded before the second op sees it."""
    text = f"%r0 = math.sqrt %x : <{kind}>\n%r = math.floor %r0 : <{kind}>"
    cases = [_case(text, kind, lambda x: np.floor(doubles(floats(np.sqrt(x), kind))))]
    text = f"%r0 = arith.addf %x, %y : <{kind}>\n%r = arith.subf %r0, %z : <{kind}>"
    return [*cases, _case(text, kind, lambda x, y, z: doubles(floats(x + y, kind)) - z)]
