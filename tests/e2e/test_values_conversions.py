"""Every pair of float types in every rounding mode, against ml_dtypes and exact arithmetic; and printf's arguments."""

import ml_dtypes
import numpy as np
import pytest
from ops.rows._conversions import between, integers_from, integers_to, scaling_row
from ops.rows._elementwise import MATRIX, every_value
from ops.rows._exact import FP8, MODES, SOFTWARE, WIDE
from ops.test_ops import run
from running import loaded
from support import case, kernel

import rocdl_build

BOTH_WAVES = ("cdna3", "rdna4")


def test_formats_that_every_chip_has(space):
    rows = [
        between(WIDE, WIDE),
        between(WIDE, SOFTWARE),
        between(SOFTWARE, WIDE + SOFTWARE),
        between(["f32", "f4E2M1FN"], ["f16", "f4E2M1FN"], MODES[:2], shapes=(MATRIX,)),
        integers_to((1, 8, 32, 64, 128), WIDE + SOFTWARE[::3]),
        integers_from([*WIDE, "f4E2M1FN"], (8, 128)),
    ]
    run(space, [(rows, BOTH_WAVES)])


@pytest.mark.parametrize(("column", "fp8"), list(zip(BOTH_WAVES, FP8.values(), strict=True)), ids=BOTH_WAVES)
def test_fp8(space, column, fp8):
    others = WIDE + SOFTWARE[::3]
    run(space, [([between(others, fp8), between(fp8, others + fp8), scaling_row(fp8[0])], [column])])


def test_every_half_to_each_narrow_format(space):
    kinds = {"f4E2M1FN": ml_dtypes.float4_e2m1fn, "f6E2M3FN": ml_dtypes.float6_e2m3fn}
    kinds |= {"f6E3M2FN": ml_dtypes.float6_e3m2fn, "f8E8M0FNU": ml_dtypes.float8_e8m0fnu}
    body = "%g = gpu.global_id x\n%x = memref.load %in[%g] : memref<?xf16>\n" + "".join(
        f"%y{kind} = arith.truncf %x : f16 to {kind}\nmemref.store %y{kind}, %{kind}[%g] : memref<?x{kind}>\n"
        for kind in kinds
    )
    source = kernel(", ".join(["%in: memref<?xf16>", *(f"%{kind}: memref<?x{kind}>" for kind in kinds)]), body)
    halves = every_value("f16")
    for kernels in loaded(space, source, "gfx942,gfx1100"):
        results = [np.zeros(len(halves), dtype) for dtype in kinds.values()]
        kernels.launch("main", halves, *results, grid=256, block=256)
        for result in results:
            with np.errstate(invalid="ignore"):
                expected = halves.astype(np.float32).astype(result.dtype)
            np.testing.assert_array_equal(result.view(np.uint8), expected.view(np.uint8), err_msg=str(result.dtype))


def in_place(kernels, values):
    data = np.array(values, np.float32)
    kernels.launch("main", data, grid=1, block=len(values))
    return data.tolist()


def test_the_sample_cases(space, capsys):
    names = ("f4-rounding", "truncf-rounding-mode", "e8m0-zero", "printf-narrow-int", "printf-fp8")
    sources = {name: case(name) for name in names}
    space.project(more='[kernel.printf-fp8]\nchips = ["gfx942"]', **sources).build("-j", "1")
    for chip in ("gfx942", "gfx1100"):
        f4, mode, scale, integer = (rocdl_build.load_kernels(space.out, name, chip=chip) for name in names[:4])
        assert in_place(f4, [-0.4375, -0.3125, -0.75, 0.75, 1.25, 2.5, 5, -5]) == [-0.5, -0.5, -1, 1, 1, 2, 4, -4]
        assert in_place(mode, [1.000732421875, 1e6]) == [1, 65504]
        out = np.ones(1, np.float32)
        scale.launch("main", np.zeros(1, np.uint8), out, grid=1, block=1)
        assert out[0] == 2.0**-127
        integer.launch("k", grid=1, block=1)
    rocdl_build.load_kernels(space.out, "printf-fp8").launch("k", -1.5, grid=1, block=1)
    assert capsys.readouterr().out == "-3\n-3\n-1.500000\n"


def without(space, steps, source):
    space.without(steps, "gfx942", source).build("-j", "1")
    return rocdl_build.load_kernels(space.out, "k")


def test_without_exact_floats(space):
    kernels = without(space, ["exact-floats-early", "exact-floats"], case("f4-rounding"))
    assert in_place(kernels, [-0.4375] * 8) == [0.5] * 8


def changing(body):
    """A kernel that replaces each %x by %y."""
    load, store = "%x = memref.load %data[%t] : memref<?xf32>", "memref.store %y, %data[%t] : memref<?xf32>"
    return kernel("%data: memref<?xf32>", f"{load}\n{body}\n{store}")


def test_reductions_of_a_narrow_float_round_once(space):
    body = """%small = arith.truncf %x : f32 to f4E2M1FN
    %sum = gpu.subgroup_reduce add %small : (f4E2M1FN) -> f4E2M1FN
    %difference = arith.subf %small, %sum : f4E2M1FN
    %least = gpu.all_reduce minimumf %difference {} : (f4E2M1FN) -> f4E2M1FN
    %y = arith.extf %least : f4E2M1FN to f32"""
    for kernels in loaded(space, changing(body), "gfx942,gfx1100"):
        assert in_place(kernels, [6, 6, -6, -4, -1, 0.5, 0.5, -6, 0]) == [-2] * 9


def test_without_exact_floats_early(space):
    source = changing("%zero = arith.constant -0.0 : f32\n%y = arith.addf %x, %zero downward : f32")
    assert not np.signbit(in_place(without(space, ["exact-floats-early"], source), [0])).any()


def test_without_exact_fp8(space):
    source = changing("%s = arith.truncf %x upward : f32 to f8E4M3FNUZ\n%y = arith.extf %s : f8E4M3FNUZ to f32")
    assert "arith.truncf was left unlowered" in space.without(["exact-fp8"], "gfx942", source).build(status=1).err


def test_printf_warns_of_what_it_would_not_show(space):
    warnings = space.compile(kernel("%x: i64", 'gpu.printf "%d", %x, %x : i64, i64'), "gfx942").err
    assert "k.mlir:4:1: warning: the format of gpu.printf takes only 1 of its 2 arguments" in warnings
    assert "k.mlir:4:1: warning: %d of gpu.printf prints only 32 bits of its i64 argument; use %ld" in warnings


def test_without_printf_arguments(space, capsys):
    without(space, ["printf-arguments"], case("printf-narrow-int")).launch("k", grid=1, block=1)
    assert capsys.readouterr().out == "253\n"
