"""Math, clamps, complex numbers and fp8."""

import math
import re

import numpy as np
import pytest
from running import loaded
from support import case, disassembly, kernel

UNARY = {
    **{
        name: getattr(np, name)
        for name in [
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
            "exp",
            "exp2",
            "expm1",
            "log",
            "log2",
            "log10",
            "log1p",
        ]
    },
    **{name: getattr(np, name) for name in ["sqrt", "cbrt", "ceil", "floor", "trunc"]},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ["sin", "cos", "tan", "sinh", "tanh"]},
    "absf": np.abs,
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "rsqrt": lambda x: x**-0.5,
    "round": lambda x: np.floor(x + 0.5),
    "roundeven": np.rint,
}
# Each row: an op on %x (0.1 to 0.9), %y (1.1 to 1.9) and %n (3), and what it should give.
MATH = [(f"math.{name} %x : T", lambda x, y, f=f: f(x)) for name, f in UNARY.items()] + [
    ("math.acosh %y : T", lambda x, y: np.arccosh(y)),
    ("math.atan2 %x, %y : T", np.arctan2),
    ("math.powf %x, %y : T", np.power),
    ("math.copysign %x, %minus : T", lambda x, y: -x),
    ("math.fma %x, %y, %x : T", lambda x, y: x * y + x),
    ("arith.remf %y, %x : T", lambda x, y: np.fmod(y, x)),
    ("math.fpowi %y, %n : T, I", lambda x, y: y**3),
    ("math.fpowi %y, %long : T, L", lambda x, y: y**3),
    ("arith.addf %both#0, %both#1 : T", lambda x, y: np.sin(x) + np.cos(x)),
    ("arith.sitofp %cube : I to T", lambda x, y: x * 0 + 27),
    *((f"arith.uitofp %{name} : B to T", lambda x, y, v=v: x * 0 + v) for name, v in [("isnan", 0), ("isinf", 0)]),
    *((f"arith.uitofp %{name} : B to T", lambda x, y: x * 0 + 1) for name in ("isfinite", "isnormal")),
    *((f"arith.sitofp %{name} : I to T", lambda x, y, v=v: x * 0 + v) for name, v in [("ctlz", 30), ("ctpop", 2)]),
    *((f"arith.sitofp %{name} : I to T", lambda x, y, v=v: x * 0 + v) for name, v in [("cttz", 0), ("absi", 3)]),
]
TOLERANCES = {"f16": 4e-3, "bf16": 2e-2, "f32": 2e-6, "f64": 1e-14}


def encoded(values, kind):
    if kind == "bf16":
        return (values.astype("f4").view("u4") >> 16).astype("u2")
    return values.astype(f"f{int(kind[1:]) // 8}")


def decoded(values, kind):
    return ((values.astype("u4") << 16).view("f4") if kind == "bf16" else values).astype("f8")


@pytest.mark.parametrize("shape", ["", "2x2"])
@pytest.mark.parametrize("kind", TOLERANCES)
def test_every_math_op(space, kind, shape):
    lines = [f"%{name} = memref.load %{name}s[%t] : memref<4x{t}>" for name, t in ("xT", "yT", "nI")]
    lines += ["%minus = arith.negf %y : T", "%both:2 = math.sincos %x : T", "%cube = math.ipowi %n, %n : I"]
    lines += ["%long = arith.extsi %n : I to L"]
    lines += [f"%{name} = math.{name} %x : T" for name in ("isnan", "isinf", "isfinite", "isnormal")]
    lines += [f"%{name} = math.{name} %n : I" for name in ("ctlz", "ctpop", "cttz", "absi")]
    for k, (op, _) in enumerate(MATH):
        lines += [
            f"%r{k} = {op}",
            f"%k{k} = arith.constant {k} : index",
            f"memref.store %r{k}, %out[%k{k}, %t] : memref<64x4xT>",
        ]
    source = kernel("%xs: memref<4xT>, %ys: memref<4xT>, %ns: memref<4xI>, %out: memref<64x4xT>", "\n".join(lines))
    for letter, scalar in {"T": kind, "I": "i32", "L": "i64", "B": "i1"}.items():
        source = re.sub(rf"(?<=[x ]){letter}\b", f"vector<{shape}x{scalar}>" if shape else scalar, source)
    count = 16 if shape else 4
    xs, ys = encoded(np.linspace(0.1, 0.9, count), kind), encoded(np.linspace(1.1, 1.9, count), kind)
    chips = "gfx942" if shape else "gfx803,gfx942,gfx1250"
    for kernels in loaded(space, source, chips, "--set", "kernel-bare-ptr-calling-convention=true"):
        out = np.zeros((64, count), xs.dtype)
        each = (4, 2, 2) if shape else (4,)
        inputs = [array.reshape(each) for array in (xs, ys, np.full(count, 3, "i4"))]
        kernels.launch("main", *inputs, out.reshape(64, *each), block=4)
        for row, (op, reference) in zip(out, MATH, strict=False):
            expected = reference(decoded(xs, kind), decoded(ys, kind))
            np.testing.assert_allclose(decoded(row, kind), expected, rtol=TOLERANCES[kind], err_msg=op)


@pytest.mark.parametrize("name", ["tanh", "tanh-bf16"])
def test_tanh_cases_are_real_code(space, name):
    space.compile(case(name), "gfx803,gfx942,gfx1201")
    for chip in ("gfx803", "gfx942", "gfx1201"):
        code = disassembly(space.hsaco(chip))
        assert "v_exp_f32" in code and "_store_" in code


@pytest.mark.parametrize("shape", ["", "2x2x"])
@pytest.mark.parametrize("kind", TOLERANCES)
def test_clamp(space, kind, shape):
    t = f"vector<{shape}{kind}>" if shape else kind
    loads = "".join(f"%{name} = memref.load %{name}s[%t] : memref<8x{t}>\n" for name in ("x", "lo", "hi"))
    body = f"{loads}%y = math.clampf %x to [%lo, %hi] : {t}\nmemref.store %y, %xs[%t] : memref<8x{t}>"
    source = kernel(", ".join(f"%{name}s: memref<8x{t}>" for name in ("x", "lo", "hi")), body)
    for kernels in loaded(space, source, "gfx803,gfx900,gfx1100", "--set", "kernel-bare-ptr-calling-convention=true"):
        values = np.arange(-16, 16)[:: 1 if shape else 4] / 4
        xs = encoded(values, kind)
        arrays = xs, encoded(values * 0 - 1, kind), encoded(values * 0 + 2, kind)
        kernels.launch("main", *(array.reshape((8, 2, 2) if shape else 8) for array in arrays), block=8)
        np.testing.assert_array_equal(decoded(xs, kind), np.clip(values, -1, 2))
    for chip in ("gfx803", "gfx900", "gfx1100"):
        has_med3 = chip != "gfx803" and kind in ("f16", "f32")
        assert ("v_med3_f" in disassembly(space.hsaco(chip))) == has_med3


def test_without_med3_a_nan_stays_a_nan(space):
    (kernels,) = loaded(space, case("clamp-f64").replace("f64", "f32"), "gfx942", "--set", "med3=false")
    out = np.zeros(64, "f4")
    kernels.launch("main", np.array([np.nan, 9] * 32, "f4"), out, 0, 1, block=64)
    np.testing.assert_array_equal(out[:2], [np.nan, 1])
    assert "v_med3" not in disassembly(space.hsaco("gfx942"))


@pytest.mark.parametrize(("kind", "dtype"), [("f32", "c8"), ("f64", "c16")])
def test_complex(space, kind, dtype):
    rows = {"mul %a, %b": np.multiply, "div %a, %b": np.divide, "sub %a, %b": np.subtract, "pow %a, %b": np.power}
    rows |= {
        f"{name} %a": lambda a, b, name=name: getattr(np, name)(a)
        for name in ["exp", "log", "sqrt", "sin", "tanh", "conj"]
    }
    t = f"complex<{kind}>"
    lines = [f"%{name} = memref.load %{name}s[%t] : memref<4x{t}>" for name in "ab"]
    for k, op in enumerate(rows):
        lines += [f"%r{k} = complex.{op} : {t}", f"%k{k} = arith.constant {k} : index"]
        lines.append(f"memref.store %r{k}, %out[%k{k}, %t] : memref<?x4x{t}>")
    source = kernel(f"%as: memref<4x{t}>, %bs: memref<4x{t}>, %out: memref<?x4x{t}>", "\n".join(lines))
    (kernels,) = loaded(space, source, "gfx90a")
    a, b = np.array([[1 + 2j, -0.5 + 1j, 2 - 1j, 0.3 + 0.1j], [0.5 - 1j, 2 + 1j, -1 + 1j, 1 + 0.5j]], dtype)
    out = np.zeros((len(rows), 4), dtype)
    kernels.launch("main", a, b, out, block=(4,))
    np.testing.assert_allclose(out, [reference(a, b) for reference in rows.values()], rtol=1e-5)


def fp8_kernel(t, wide):
    body = f"""%x = memref.load %data[%t] : memref<64x{t}>
    %w = arith.extf %x : {t} to {wide}
    %y = arith.mulf %w, %w : {wide}
    %n = arith.truncf %y : {wide} to {t}
    %z = arith.addf %n, %x : {t}
    memref.store %z, %data[%t] : memref<64x{t}>"""
    return kernel(f"%data: memref<64x{t}>", body)


@pytest.mark.parametrize(
    ("kind", "having", "lacking"),
    [
        ("f8E4M3FNUZ", "gfx942", "gfx90a,gfx950,gfx9-4-generic"),
        ("f8E5M2", "gfx950,gfx1170,gfx1201,gfx1250,gfx1310", "gfx942,gfx1100"),
    ],
)
def test_fp8_where_the_chip_has_the_format(space, kind, having, lacking):
    space.compile(fp8_kernel(f"vector<2x4x{kind}>", "vector<2x4xf16>"), having)
    error = space.compile(fp8_kernel(kind, "f32"), f"{having},{lacking}", status=1).err
    assert re.search(rf"k.mlir:[5-8]:10: error: this chip cannot convert {kind}", error)
    assert re.search("v_cvt_f32_[bf][pf]8", disassembly(space.hsaco(having.split(",")[0])))
    assert {path.parent.name for path in space.out.glob("k/*/*.hsaco")} == set(having.split(","))
