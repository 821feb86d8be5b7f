"""Integers of every width, comparisons, conversions, atomics, control flow and printf, against Python and NumPy."""

import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from running import loaded, simulated
from support import kernel

THREADS = 64


def table(kind, result, expressions, setup=""):
    """A kernel whose row N of %out is expression N of %x and %y."""
    lines = [f"%x = memref.load %xs[%t] : memref<?x{kind}>", f"%y = memref.load %ys[%t] : memref<?x{kind}>", setup]
    for n, expression in enumerate(expressions):
        lines += [f"%n{n} = arith.constant {n} : index", expression.replace("%r", f"%r{n}")]
        lines += [f"memref.store %r{n}, %out[%n{n}, %t] : memref<?x{THREADS}x{result}>"]
    return kernel(f"%xs: memref<?x{kind}>, %ys: memref<?x{kind}>, %out: memref<?x{THREADS}x{result}>", "\n".join(lines))


def towards_zero(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


@pytest.mark.parametrize("bits", [8, 13, 16, 32, 48, 64, 128])
def test_integer_arithmetic(space, bits):
    def signed(number):
        return number - (number >> bits - 1 << bits)

    def of_signed(function):
        return lambda x, y: function(signed(x), signed(y))

    binary = {
        "addi": operator.add,
        "subi": operator.sub,
        "muli": operator.mul,
        "xori": operator.xor,
        "divui": operator.floordiv,
        "remui": operator.mod,
        "maxui": max,
        "minsi": of_signed(min),
        "divsi": of_signed(towards_zero),
        "remsi": of_signed(lambda x, y: x - y * towards_zero(x, y)),
        "floordivsi": of_signed(operator.floordiv),
    }
    cases = {f"arith.{name} %a, %b": function for name, function in binary.items()} | {
        "arith.shli %a, %s": lambda x, y: x << (y & 7),
        "arith.shrui %a, %s": lambda x, y: x >> (y & 7),
        "arith.shrsi %a, %s": lambda x, y: signed(x) >> (y & 7),
        "math.absi %a": lambda x, y: abs(signed(x)),
        "math.ctpop %a": lambda x, y: x.bit_count(),
        "math.ctlz %a": lambda x, y: bits - x.bit_length(),
        "math.cttz %a": lambda x, y: (x & -x).bit_length() - 1 if x else bits,
    }
    kind = f"i{bits}"
    widen = {64: "arith.bitcast", 128: "arith.extsi"}.get(bits, "arith.trunci")
    narrow = {64: "arith.bitcast", 128: "arith.trunci"}.get(bits, "arith.extui")
    setup = f"%a = {widen} %x : i64 to {kind}\n%b = {widen} %y : i64 to {kind}\n"
    setup += f"%seven = arith.constant 7 : {kind}\n%s = arith.andi %b, %seven : {kind}"
    expressions = [f"%r_ = {text} : {kind}\n%r = {narrow} %r_ : {kind} to i64" for text in cases]
    rng = np.random.default_rng(bits)
    xs, ys = (rng.integers(-(2**63), 2**63, THREADS) >> rng.integers(0, 64, THREADS) for _ in range(2))
    xs[:2], ys = (0, -1), ys | 1
    (kernels,) = loaded(space, table("i64", "i64", expressions, setup), "gfx942")
    kernels.launch("main", xs, ys, out := np.zeros((len(cases), THREADS), "u8"), block=THREADS)
    for (text, function), row in zip(cases.items(), out, strict=True):
        pairs = zip(xs.tolist(), ys.tolist(), strict=True)
        assert row.tolist() == [function(x % 2**bits, y % 2**bits) % 2 ** min(bits, 64) for x, y in pairs], text


def test_comparisons(space):
    plain = {
        "eq": np.equal,
        "ne": np.not_equal,
        "lt": np.less,
        "le": np.less_equal,
        "gt": np.greater,
        "ge": np.greater_equal,
    }
    grid = np.array(np.meshgrid(*[[-np.inf, -2, -0.0, 0, 1, 3, np.inf, np.nan]] * 2), "f4").reshape(2, -1)
    unordered, (xs, ys) = np.isnan(grid).any(axis=0), grid
    cases = {f"cmpf o{name}, %x, %y : f32": compare(xs, ys) & ~unordered for name, compare in plain.items()}
    cases |= {f"cmpf u{name}, %x, %y : f32": compare(xs, ys) | unordered for name, compare in plain.items()}
    cases |= {"cmpf ord, %x, %y : f32": ~unordered, "cmpf uno, %x, %y : f32": unordered}
    for name, compare in plain.items():
        for sign, view in (("s", "i4"), ("u", "u4")):
            cases[f"cmpi {name if name in ('eq', 'ne') else sign + name}, %a, %b : i32"] = compare(
                xs.view(view), ys.view(view)
            )
    setup = "%a = arith.bitcast %x : f32 to i32\n%b = arith.bitcast %y : f32 to i32"
    (kernels,) = loaded(space, table("f32", "i1", [f"%r = arith.{text}" for text in cases], setup), "gfx1100")
    kernels.launch("main", xs, ys, out := np.zeros((len(cases), THREADS), bool), block=THREADS)
    np.testing.assert_array_equal(out, list(cases.values()))


@pytest.mark.parametrize(("kind", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_a_fused_multiply_add_rounds_once(space, kind, dtype):
    xs, ys = np.random.default_rng(3).normal(size=(2, THREADS)).astype(dtype)
    setup = f"%p = arith.mulf %x, %y : {kind}\n%q = arith.negf %p : {kind}"
    (kernels,) = loaded(space, table(kind, kind, [f"%r = math.fma %x, %y, %q : {kind}"], setup), "gfx942")
    kernels.launch("main", xs, ys, out := np.zeros((1, THREADS), dtype), block=THREADS)
    exact = [Fraction(float(x)) * Fraction(float(y)) - Fraction(float(x * y)) for x, y in zip(xs, ys, strict=True)]
    assert [Fraction(float(each)) for each in out[0]] == exact


def test_conversions_round_once(space):
    """Each input is just past a tie, by less than the next wider format can hold."""
    expressions = [
        "%r_ = arith.bitcast %x : i64 to f64\n%r__ = arith.truncf %r_ : f64 to bf16\n%r = arith.extf %r__ : bf16 to f32",
        "%r = arith.sitofp %y : i64 to f32",
    ]
    xs, ys = np.full(THREADS, 1 + 2.0**-8 + 2.0**-40).view("i8"), np.full(THREADS, -(2**60 + 2**36 + 1))
    (kernels,) = simulated(space, table("i64", "f32", expressions), "gfx942")
    kernels.launch("main", xs, ys, out := np.zeros((2, THREADS), "f4"), block=THREADS)
    assert out[:, 0].tolist() == [1 + 2.0**-7, -(2.0**60 + 2.0**37)]


def test_atomics(space):
    integers = {
        "addi": np.add,
        "maxs": np.maximum,
        "mins": np.minimum,
        "ori": np.bitwise_or,
        "andi": np.bitwise_and,
        "muli": np.multiply,
    }
    floats = {"addf": np.add, "maximumf": np.maximum, "minnumf": np.minimum}
    body = [
        "%b = gpu.block_id x",
        "%x = memref.load %xs[%b, %t] : memref<?x100xi32>",
        "%f = arith.sitofp %x : i32 to f32",
    ]
    body += ["%c3 = arith.constant 3 : index", "%bin = arith.remui %t, %c3 : index"]
    for names, value, buffer, kind in ((integers, "%x", "%is", "i32"), (floats, "%f", "%fs", "f32")):
        for n, name in enumerate(names):
            body += [f"%n{name} = arith.constant {n} : index"]
            body += [
                f"%{name} = memref.atomic_rmw {name} {value}, {buffer}[%n{name}, %bin] : ({kind}, memref<?x3x{kind}>) -> {kind}"
            ]
    body += [
        "%one = arith.constant 1 : i32",
        "%turn = memref.atomic_rmw addi %one, %count[] : (i32, memref<i32>) -> i32",
    ]
    body += ["memref.store %turn, %xs[%b, %t] : memref<?x100xi32>"]
    source = kernel(
        "%xs: memref<?x100xi32>, %is: memref<?x3xi32>, %fs: memref<?x3xf32>, %count: memref<i32>", "\n".join(body)
    )
    for kernels in loaded(space, source, "gfx942,gfx1100"):
        xs = np.random.default_rng(1).integers(-500, 500, (7, 100), "i4") | 1
        got = np.full((len(integers), 3), 5, "i4"), np.full((len(floats), 3), 5, "f4")
        expected = [each.copy() for each in got]
        for names, rows in zip((integers, floats), expected, strict=True):
            for function, row in zip(names.values(), rows, strict=True):
                function.at(row, np.arange(700) % 100 % 3, xs.ravel().astype(row.dtype))
        kernels.launch("main", xs, *got, np.zeros((), "i4"), grid=7, block=100)
        np.testing.assert_equal(list(got), expected)
        assert sorted(xs.ravel()) == list(range(700))


RECURSION = """func.func @fibonacci(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  %slot = memref.alloca() : memref<i32>
  %small = arith.cmpi sle, %n, %one : i32
  cf.cond_br %small, ^done(%n : i32), ^more
^more:
  %a = arith.subi %n, %one : i32
  %b = arith.subi %a, %one : i32
  %x = func.call @fibonacci(%a) : (i32) -> i32
  memref.store %x, %slot[] : memref<i32>
  %y = func.call @fibonacci(%b) : (i32) -> i32
  %kept = memref.load %slot[] : memref<i32>
  %sum = arith.addi %kept, %y : i32
  cf.br ^done(%sum : i32)
^done(%result: i32):
  return %result : i32
}"""
DIVERGENT = """%n = memref.load %m[%t] : memref<?xi32>
%c0 = arith.constant 0 : i32 %c1 = arith.constant 1 : i32 %c2 = arith.constant 2 : i32 %c3 = arith.constant 3 : i32
%collatz:2 = scf.while (%x = %n, %steps = %c0) : (i32, i32) -> (i32, i32) {
  %go = arith.cmpi sgt, %x, %c1 : i32
  scf.condition(%go) %x, %steps : i32, i32
} do { ^bb0(%x: i32, %steps: i32):
  %odd = arith.remui %x, %c2 : i32 %which = arith.index_cast %odd : i32 to index
  %next = scf.index_switch %which -> i32 case 0 { %half = arith.divui %x, %c2 : i32 scf.yield %half : i32 }
    default { %triple = arith.muli %x, %c3 : i32 %up = arith.addi %triple, %c1 : i32 scf.yield %up : i32 }
  %more = arith.addi %steps, %c1 : i32
  scf.yield %next, %more : i32, i32
}
%f = func.call @fibonacci(%n) : (i32) -> i32
%k = arith.constant 1000 : i32 %high = arith.muli %f, %k : i32 %both = arith.addi %high, %collatz#1 : i32
memref.store %both, %m[%t] : memref<?xi32>"""


def test_loops_switches_and_recursion_that_differ_by_thread(space):
    def collatz(n):
        return 0 if n <= 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)

    def fibonacci(n):
        return n if n <= 1 else fibonacci(n - 1) + fibonacci(n - 2)

    for kernels in loaded(space, kernel("%m: memref<?xi32>", DIVERGENT, beside=RECURSION), "gfx942,gfx1100"):
        kernels.launch("main", data := np.arange(100, dtype="i4") % 12, block=100)
        assert data.tolist() == [1000 * fibonacci(n % 12) + collatz(n % 12) for n in range(100)]


def test_dynamic_lds_and_constant_tables(space):
    bytes_, view = "memref<?xi8, #gpu.address_space<workgroup>>", "memref<64xbf16, #gpu.address_space<workgroup>>"
    entries = np.arange(128).astype(ml_dtypes.bfloat16) / 4
    beside = f'memref.global "private" constant @table : memref<128xbf16> = dense<{entries.astype(float).tolist()}>'
    body = f"""%raw = gpu.dynamic_shared_memory : {bytes_} %c16 = arith.constant 16 : index %c63 = arith.constant 63 : index
    %lds = memref.view %raw[%c16][] : {bytes_} to {view} %table = memref.get_global @table : memref<128xbf16>
    %x = memref.load %table[%t] : memref<128xbf16> memref.store %x, %lds[%t] : {view} gpu.barrier
    %mirror = arith.subi %c63, %t : index %y = memref.load %lds[%mirror] : {view} memref.store %y, %out[%t] : memref<64xbf16>"""
    for kernels in loaded(space, kernel("%out: memref<64xbf16>", body, beside=beside), "gfx803,gfx1201"):
        kernels.launch("main", out := np.zeros(64, ml_dtypes.bfloat16), block=64, lds=144)
        np.testing.assert_array_equal(out, entries[63::-1])


def test_printf(space, capsys):
    body = """%i = arith.index_cast %t : index to i32 %minus = arith.constant -5 : i32 %n = arith.muli %i, %minus : i32
    gpu.printf "%3d|%-4u|%#x|%.2f|%e|%ld|%c|100%%\\n", %n, %i, %i, %x, %x, %wide, %letter : i32, i32, i32, f32, f32, i64, i32"""
    (kernels,) = simulated(space, kernel("%x: f32, %wide: i64, %letter: i32", body), "gfx942")
    kernels.launch("main", 1.5, -(2**40), ord("z"), block=2)
    rest = "|1.50|1.500000e+00|-1099511627776|z|100%\n"
    assert capsys.readouterr().out == f"  0|0   |0{rest} -5|1   |0x1{rest}"
