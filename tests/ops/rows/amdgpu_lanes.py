"""The amdgpu ops that move values between lanes, against NumPy's own rolls and flips."""

import numpy as np
from ops.rows._cases import RANDOM, Case, row_of, small


def rows(values, length=16):
    return values.reshape(-1, length, *values.shape[1:])


def shifted(values, count, length, fill):
    """Within groups of lanes, towards the higher ones."""
    result, source = rows(fill, length).copy(), rows(values, length)
    if count > 0:
        result[:, count:] = source[:, :-count]
    else:
        result[:, :count] = source[:, -count:]
    return result


ANY_CHIP = {
    "quad_perm([2 : i32, 0 : i32, 3 : i32, 3 : i32])": lambda x, fill: rows(x, 4)[:, [2, 0, 3, 3]],
    "row_shl(3 : i32)": lambda x, fill: shifted(x, -3, 16, fill),
    "row_shr(5 : i32)": lambda x, fill: shifted(x, 5, 16, fill),
    "row_ror(2 : i32)": lambda x, fill: np.roll(rows(x), 2, axis=1),
    "row_mirror": lambda x, fill: rows(x)[:, ::-1],
    "row_half_mirror": lambda x, fill: rows(x, 8)[:, ::-1],
}
BEFORE_RDNA = {
    "wave_shl": lambda x, fill: shifted(x, -1, 64, fill),
    "wave_shr": lambda x, fill: shifted(x, 1, 64, fill),
    "wave_rol": lambda x, fill: np.roll(x, -1),
    "wave_ror": lambda x, fill: np.roll(x, 1),
    "row_bcast_15": lambda x, fill: np.repeat(np.roll(x[15::16], 1), 16),
    "row_bcast_31": lambda x, fill: np.full(64, x[31]),
}
TYPES = {"i8": 1, "bf16": 1, "f8E5M2": 1, "f64": 1, "vector<2xf16>": 2, "vector<3xi8>": 3, "vector<3xf32>": 3}


def numbers(wave, kind):
    return RANDOM.permutation(wave) + 1 if kind == "i32" else small(wave, TYPES[kind])


def dpp(control, kind="i32", zeros=False, row_mask=15, bank_mask=15):
    def values(wave):
        old, source = -numbers(wave, kind), numbers(wave, kind)
        moved = (ANY_CHIP | BEFORE_RDNA)[control](source, 0 * old if zeros else old).reshape(source.shape)
        lane = np.arange(wave)
        is_written = row_mask >> lane // 16 & bank_mask >> lane % 16 // 4 & 1
        return old, source, np.where(is_written, moved.T, old.T).T

    attributes = f"bound_ctrl = {str(zeros).lower()}, row_mask = {row_mask} : i32, bank_mask = {bank_mask} : i32"
    return Case(f"amdgpu.dpp %a %b {control} {{{attributes}}} : {kind}", [kind] * 3, values)


def permutation(op, kind, source_of):
    def values(wave):
        source = numbers(wave, kind)
        return source, source[source_of(np.arange(wave))]

    return Case(f"{op} : {kind}", [kind] * 2, values)


def swaps(length):
    kinds = ["i32", "bf16", "f64", "vector<3xi8>"]
    return [permutation(f"amdgpu.permlane_swap %a {length}", kind, lambda lane: lane ^ length) for kind in kinds]


def swizzle(kind, keep=27, force=2, flip=17):
    op = f"amdgpu.swizzle_bitmode %a {keep} {force} {flip}"
    return permutation(op, kind, lambda lane: lane // 32 * 32 + ((lane & keep | force) ^ flip))


def selected(kind, crosses):
    def values(wave):
        source, columns, row = numbers(wave, kind), RANDOM.integers(0, 16, wave), np.arange(wave) // 16
        return source, columns, rows(source)[row ^ 1 if crosses else row, columns]

    return Case(f"amdgpu.permlane_var %a, %b {{cross = {str(crosses).lower()}}} : {kind}", [kind, "i32", kind], values)


ROWS = [
    row_of(
        "amdgpu.dpp",
        "within quads and rows; masks, bound_ctrl; any type",
        [dpp(control, zeros=zeros) for control in ANY_CHIP for zeros in (False, True)]
        + [dpp("row_mirror", row_mask=5, bank_mask=9)]
        + [dpp("row_shr(5 : i32)", kind) for kind in TYPES],
    ),
    row_of(
        "amdgpu.dpp",
        "across the wave, row_bcast",
        [dpp(control, zeros=zeros) for control in list(BEFORE_RDNA)[:4] for zeros in (False, True)]
        + [dpp("row_bcast_15", row_mask=10), dpp("row_bcast_31", row_mask=12)],
        on="gcn* cdna*",
        refusal="is only on gfx803 to gfx950; use gpu.shuffle",
    ),
    row_of("amdgpu.swizzle_bitmode", "any type", [swizzle(kind) for kind in ["i32", *TYPES]]),
    row_of("amdgpu.swizzle_bitmode", "a mask above 31", [swizzle("i32", flip=32)], on="", refusal="within 32 lanes"),
    row_of("amdgpu.permlane_swap", "rows of 16", swaps(16), on="cdna4 gfx12.5 gfx13", refusal="is only on gfx950 and"),
    row_of("amdgpu.permlane_swap", "rows of 32", swaps(32), on="cdna4", refusal="is only on gfx950;"),
    row_of(
        "amdgpu.permlane_var",
        "within and across rows",
        [selected(kind, crosses) for kind in ("i32", "vector<3xf32>") for crosses in (False, True)],
        on="rdna4* gfx12.5 gfx13",
        refusal="is only on gfx1200 to gfx1310",
    ),
]
