"""The conversions of narrow floats, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from running import loaded
from support import kernel

FORMATS = {
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
}
ALL_FORMATS = FORMATS | {
    "f8E4M3": ml_dtypes.float8_e4m3,
    "f8E3M4": ml_dtypes.float8_e3m4,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
}
CHIPS = {name: "gfx942" if "UZ" in name else "gfx950,gfx1201" for name in FORMATS}
BYTES = np.arange(256, dtype=np.uint8)
pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|overflow) encountered in cast")


def rowwise(body, **rows):
    """Each thread has a row of every array as a vector of that name. The last is the result."""
    arguments, lines = [], ["%z = arith.constant 0 : index"]
    for name, row in rows.items():
        arguments.append(f"%{name}s: memref<?x{row}>")
        lines.append(f"%{name} = vector.load %{name}s[%t, %z] : memref<?x{row}>, vector<{row}>")
    lines += [body, f"vector.store %result, %{name}s[%t, %z] : memref<?x{row}>, vector<{row}>"]
    return kernel(", ".join(arguments), "\n".join(lines))


def assert_same(got, expected):
    """Zeros by their signs too; a NaN is like any other."""
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(expected[got == 0]))


def around_every_value(name):
    """Each value, the ties between them, the f32 on either side of a tie, and some beyond the largest."""
    exact = BYTES.view(ALL_FORMATS[name]).astype(np.float32)
    finite = np.unique(exact[np.isfinite(exact)])
    ties = (finite[1:] + finite[:-1]) / 2
    beyond = [finite[-1] * factor for factor in (1.01, -1.01, 1.2, -1.2, np.inf)]
    parts = [exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), beyond]
    return np.resize(np.concatenate(parts).astype(np.float32), (256, 5))


@pytest.mark.parametrize("name", FORMATS)
def test_extending_and_truncating(space, name):
    """Five elements fill both halves of a register, and leave one over."""
    body = f"""%wide = arith.extf %a : vector<5x{name}> to vector<5xf32>
    %result = arith.truncf %x : vector<5xf32> to vector<5x{name}>
    vector.store %wide, %xs[%t, %z] : memref<?x5xf32>, vector<5xf32>"""
    for kernels in loaded(space, rowwise(body, x="5xf32", a=f"5x{name}"), CHIPS[name]):
        wide, narrow = around_every_value(name), np.resize(BYTES, (256, 5)).view(FORMATS[name])
        x, a = wide.copy(), narrow.copy()
        kernels.launch("main", x, a, block=(256,))
        assert_same(x, narrow)
        assert_same(a, wide.astype(FORMATS[name]))


@pytest.mark.parametrize("name", ALL_FORMATS)
def test_emulated_conversions_and_arithmetic(space, name):
    """gfx1100 has no fp8, and gfx942 has only the first two formats with "UZ"."""
    body = f"""%wide = arith.extf %a : vector<5x{name}> to vector<5xf32>
    %narrow = arith.truncf %x : vector<5xf32> to vector<5x{name}>
    %result = arith.mulf %a, %b : vector<5x{name}>
    vector.store %wide, %xs[%t, %z] : memref<?x5xf32>, vector<5xf32>
    vector.store %narrow, %as[%t, %z] : memref<?x5x{name}>, vector<5x{name}>"""
    source, dtype = rowwise(body, x="5xf32", a=f"5x{name}", b=f"5x{name}"), ALL_FORMATS[name]
    for kernels in loaded(space, source, "gfx1100" if "UZ" in name else "gfx942", "--set", "emulate-fp8=true"):
        wide, narrow = around_every_value(name), np.resize(BYTES, (256, 5)).view(dtype)
        x, a, b = wide.copy(), narrow.copy(), narrow[::-1].copy()
        kernels.launch("main", x, a, b, block=(256,))
        assert_same(x, narrow)
        assert_same(a, wide.astype(dtype))
        assert_same(b, (narrow.astype(np.float32) * narrow[::-1].astype(np.float32)).astype(dtype))


@pytest.mark.parametrize("name", FORMATS)
def test_stochastic_rounding_picks_a_neighbour_without_bias(space, name):
    body = f"""%value = vector.extract %x[0] : f32 from vector<1xf32>
    %bits = vector.extract %noise[0] : i32 from vector<1xi32>
    %result = amdgpu.packed_stoch_round_fp8 %value + %bits into %a[2] : f32 to vector<4x{name}> into vector<4x{name}>"""
    noise = (np.arange(256, dtype=np.uint32) << 24)[:, None]
    for kernels in loaded(space, rowwise(body, x="1xf32", noise="1xi32", a=f"4x{name}"), CHIPS[name]):
        for code, fraction in [(0x01, 0.25), (0x35, 0), (0x37, 0.75), (0xC2, 0.125)]:
            near, far = BYTES[code : code + 2].view(FORMATS[name]).astype(np.float32)
            a = np.full((256, 4), 3, FORMATS[name])
            kernels.launch("main", np.full((256, 1), near + fraction * (far - near)), noise, a, block=(256,))
            assert_same(a[:, 2], np.where(np.arange(256) < 256 * (1 - fraction), near, far))
            assert (a[:, [0, 1, 3]] == 3).all()


def test_halves_rounded_toward_zero(space):
    body = """%low = vector.extract %x[0] : f32 from vector<2xf32>
    %high = vector.extract %x[1] : f32 from vector<2xf32>
    %result = rocdl.cvt.pkrtz %low, %high : vector<2xf16>"""
    x = np.array([[1 + 2**-10 * 0.9, -2 - 2**-9 * 1.9], [1e9, -np.inf], [2**-24 * 1.9, -(2**-25) * 1.9]], np.float32)
    for kernels in loaded(space, rowwise(body, x="2xf32", a="2xf16"), "gfx942,gfx1100"):
        a = np.zeros((3, 2), np.float16)
        kernels.launch("main", x, a, block=(3,))
        assert_same(a, np.array([[1, -2 - 2**-9], [65504, -np.inf], [2**-24, -0.0]]))


@pytest.mark.parametrize(
    ("name", "wide"), [("f8E4M3FN", "f32"), ("f8E5M2", "f16"), ("f8E4M3FN", "bf16"), ("f4E2M1FN", "f32")]
)
def test_scaled_conversions(space, name, wide):
    count = 8 if name == "f4E2M1FN" else 4
    dtype = FORMATS.get(name, ml_dtypes.float4_e2m1fn)
    wide_dtype = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}[wide]
    packed, pair = f"vector<{count}x{name}>", f"vector<2x{wide}>"
    body = f"""%scale = vector.extract %s[0] : f32 from vector<1xf32>
    %old = vector.bitcast %a : vector<4xi8> to {packed}
    %wide = amdgpu.scaled_ext_packed %old[1], %scale : {packed} to {pair}
    vector.store %wide, %xs[%t, %z] : memref<?x2x{wide}>, {pair}
    %new = amdgpu.packed_scaled_trunc %x into %old[1], %scale : {pair} to {packed} into {packed}
    %result = vector.bitcast %new : {packed} to vector<4xi8>"""

    def unpacked(data):
        return (np.stack([data & 15, data >> 4], axis=2).reshape(256, 8) if count == 8 else data).view(dtype)

    (kernels,) = loaded(space, rowwise(body, s="1xf32", x=f"2x{wide}", a="4xi8"), "gfx950")
    powers = 2.0 ** (np.arange(256)[:, None] % 5 - 3)
    before, numbers = np.stack([BYTES, BYTES[::-1]] * 2, axis=1), np.linspace(-9, 9, 512).reshape(256, 2)
    x, a = numbers.astype(wide_dtype), before.copy()
    kernels.launch("main", (1.5 * powers).astype(np.float32), x, a, block=(256,))
    assert_same(x, (unpacked(before)[:, 2:4].astype(np.float64) * powers).astype(wide_dtype))
    expected = unpacked(before).copy()
    expected[:, 2:4] = numbers.astype(wide_dtype).astype(np.float64) / powers
    assert_same(unpacked(a), expected)
