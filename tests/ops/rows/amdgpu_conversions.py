"""The packed conversions, against ml_dtypes."""

import numpy as np
from ops.rows._cases import DTYPES, RANDOM, Case, row_of, small, vector

OCP, FNUZ, FP4 = ["f8E4M3FN", "f8E5M2"], ["f8E4M3FNUZ", "f8E5M2FNUZ"], "f4E2M1FN"


def rounded(numbers, element):
    return numbers.astype(np.float32).astype(DTYPES[element]).astype(np.float64)


def reals(*shape):
    """In the range of every format, and exact in bf16."""
    return rounded(RANDOM.uniform(-5, 5, shape), "bf16")


def scales(wave):
    return 2.0 ** RANDOM.integers(-2, 3, (wave, 1))


def with_part(old, index, part):
    new = old.astype(np.float64)
    new[:, index * part.shape[1] :][:, : part.shape[1]] = part
    return new


def extend(element, index, count, length=4):
    def values(wave):
        source = rounded(reals(wave, length), element)
        return source, source[:, index * count :][:, :count]

    types = [vector(length, element), vector(count, "f32")]
    return Case(f"amdgpu.ext_packed_fp8 %a[{index}] : {types[0]} to {types[1]}", types, values)


def truncate(element, index):
    def values(wave):
        pair, old = reals(wave, 2), small(wave, 4)
        return pair[:, 0], pair[:, 1], old, with_part(old, index, rounded(pair, element))

    kind = vector(4, element)
    op = f"amdgpu.packed_trunc_2xfp8 %a, %b into %c[word {index}] : f32 to {kind} into {kind}"
    return Case(op, ["f32", "f32", kind, kind], values)


def round_with_noise(element, index):
    """Between 2 and 4, no noise rounds down and the most noise rounds up."""
    step = 0.25 if "M3" in element else 0.5

    def values(wave):
        below, is_noisy, old = 2 + step * RANDOM.integers(0, 4, (wave, 1)), small(wave, 1) > 0, small(wave, 4)
        return below + step / 4, -1 * is_noisy, old, with_part(old, index, below + step * is_noisy)

    kind = vector(4, element)
    op = f"amdgpu.packed_stoch_round_fp8 %a + %b into %c[{index}] : f32 to {kind} into {kind}"
    return Case(op, ["f32", "i32", kind, kind], values)


def plain(formats):
    return [
        case
        for element in formats
        for case in [
            *(extend(element, *each) for each in [(0, 1), (3, 1), (0, 2), (1, 2), (0, 2, 2), (0, 1, 1)]),
            *(truncate(element, index) for index in (0, 1)),
            round_with_noise(element, 2),
        ]
    ]


def register(element):
    return vector(8 if element == FP4 else 4, element)


def extend_scaled(element, index, wide):
    def values(wave):
        source, scale = rounded(reals(wave, 8 if element == FP4 else 4), element), scales(wave)
        return source, scale, source[:, 2 * index :][:, :2] * scale

    types = [register(element), "f32", vector(2, wide)]
    return Case(f"amdgpu.scaled_ext_packed %a[{index}], %b : {types[0]} to {types[2]}", types, values)


def truncate_scaled(element, index, wide):
    def values(wave):
        pair, scale, old = reals(wave, 2), scales(wave), small(wave, 8 if element == FP4 else 4)
        return pair * scale, scale, old, with_part(old, index, rounded(pair, element))

    kind = register(element)
    op = f"amdgpu.packed_scaled_trunc %a into %c[{index}], %b : {vector(2, wide)} to {kind} into {kind}"
    return Case(op, [vector(2, wide), "f32", kind, kind], values)


def extend_matrix(source, block=32, lane=0, byte=0):
    types = [source, "vector<4xf8E8M0FNU>", source.partition("x")[0] + "xf32>"]
    choice = f"blockSize({block}) firstScaleLane({lane}) firstScaleByte({byte})"
    return Case(f"amdgpu.scaled_ext_packed_matrix %a scale(%b) {choice} : {types[0]}, {types[1]} -> {types[2]}", types)


PLAIN = "amdgpu.ext_packed_fp8 amdgpu.packed_trunc_2xfp8 amdgpu.packed_stoch_round_fp8"
SCALED = "amdgpu.scaled_ext_packed amdgpu.packed_scaled_trunc"
PARTS = [(*part, wide) for part in [(OCP[0], 0), (OCP[1], 1), (FP4, 3)] for wide in ("f32", "f16", "bf16")]
ROWS = [
    row_of(PLAIN, "FNUZ", plain(FNUZ), on="cdna3", refusal="is only on gfx942"),
    row_of(PLAIN, "OCP", plain(OCP), on="cdna4 rdna4* gfx*", refusal="is only on gfx950 and gfx1170 to gfx1310"),
    row_of(
        SCALED,
        "fp8 and fp4; f32, f16 and bf16",
        [make(*part) for part in PARTS for make in (extend_scaled, truncate_scaled)],
        on="cdna4",
        refusal="is only on gfx950",
    ),
    row_of(SCALED, "a third pair of fp8", [extend_scaled(OCP[0], 2, "f32")], on="", refusal="has two pairs"),
    row_of(
        "amdgpu.scaled_ext_packed_matrix",
        "fp8, fp6 and fp4",
        [extend_matrix(vector(8, OCP[0]), byte=3), extend_matrix("vector<16xf6E2M3FN>"), extend_matrix(register(FP4))],
        on="gfx12.5",
        refusal="is only on gfx1250 and gfx1251",
        instruction="v_cvt_scale_pk8_f32_fp8.*scale_sel:6",
    ),
    row_of(
        "amdgpu.scaled_ext_packed_matrix",
        "byte 1 for blocks of 16; lane 16 and byte 0 for fp8",
        [extend_matrix(register(FP4), block=16, byte=1)],
        on="",
        refusal="is only on gfx1250|MLIR cannot encode",
    ),
]
