"""Matrix and dot products, against NumPy's."""

import itertools

import numpy as np
from ops.rows._cases import RANDOM, Case, row_of, small, vector
from ops.rows._layouts import mfma_input, mfma_output, wmma_input, wmma_output

OCP, FNUZ = ["f8E4M3FN", "f8E5M2"], ["f8E4M3FNUZ", "f8E5M2FNUZ"]
FP4, SCALE = "f4E2M1FN", "f8E8M0FNU"
NO_MFMA = "matrix cores of a CDNA chip|is only on gfx9"
NO_WMMA = "WMMA instructions of gfx11 or gfx12|is only on gfx1"


def pairs(formats):
    return list(itertools.product(formats, repeat=2))


def mfma(size, depth, blocks, a, b, c, flags="", blgp="none", product=lambda a, b, c: a @ b + c):
    terms, attributes = blocks * size * depth // 64, ", ".join(filter(None, [f"blocks = {blocks} : i32", flags]))
    types = [vector(terms, a), vector(terms, b), vector(blocks * size * size // 64, c)]

    def values(wave):
        (left, right), addend = small(2, blocks, size, depth), small(blocks, size, size)
        result = product(left, right.swapaxes(1, 2), addend)
        return mfma_input(left), mfma_input(right), mfma_output(addend, c), mfma_output(result, c)

    op = f"amdgpu.mfma {size}x{size}x{depth} %a * %b + %c {{{attributes}}} blgp = {blgp} : {', '.join(types)}"
    return Case(op, [*types, types[2]], values)


def family(element, depth, result="f32"):
    """The five shapes that have `depth` terms in a lane."""
    shapes = [(32, depth, 2), (16, depth, 4), (4, depth, 16), (32, 2 * depth, 1), (16, 4 * depth, 1)]
    return [mfma(*shape, element, element, result) for shape in shapes]


def fp8_shapes(formats):
    return [mfma(size, 512 // size, 1, a, b, "f32") for a, b in pairs(formats) for size in (16, 32)]


def broadcasts():
    blocks_of_b = {
        "bcast_first_32": [0, 1, 0, 1],
        "bcast_second_32": [2, 3, 2, 3],
        "rotate_16_right": [1, 2, 3, 0],
        **{f"bcast_{nth}_16": [n] * 4 for n, nth in enumerate(["first", "second", "third", "fourth"])},
    }
    blocks_of_a = {(1, 0): [0, 0, 2, 2], (1, 1): [1, 1, 3, 3], (2, 2): [2] * 4}
    for ((cbsz, abid), of_a), (blgp, of_b) in zip(itertools.cycle(blocks_of_a.items()), blocks_of_b.items()):
        flags = f"cbsz = {cbsz} : i32, abid = {abid} : i32"
        yield mfma(16, 1, 4, *["f32"] * 3, flags, blgp, lambda a, b, c, of_a=of_a, of_b=of_b: a[of_a] @ b[of_b] + c)


NEGATED = {
    "negateA": lambda a, b, c: c - a @ b,
    "negateB": lambda a, b, c: c - a @ b,
    "negateC": lambda a, b, c: a @ b - c,
    "negateA, negateB, negateC": lambda a, b, c: a @ b - c,
}
XF32_ROUNDING = mfma(16, 8, 1, "f32", "f32", "f32", "reducePrecision")
XF32_ROUNDING.values = lambda wave: (
    np.full((64, 2), 1 + 2**-10 + 2**-12),
    np.ones((64, 2)),
    np.zeros((64, 4)),
    np.full((64, 4), 8 + 2**-7),
)


def scaled_mfma(size, element, index, scale_length=4):
    """A scale is for 32 terms. For fp8, the simulator needs the same one along a row."""
    depth, kind, scale = 2048 // size, vector(32, element), vector(scale_length, SCALE)
    types = [kind, kind, vector(size * size // 64, "f32"), scale, scale]

    def values(wave):
        (left, right), addend = small(2, 1, size, depth), small(1, size, size)
        scales = 2.0 ** RANDOM.integers(-2, 3, (2, scale_length, 1, size, 1 if "f8" in element else depth // 32))
        scales = np.broadcast_to(scales, (2, scale_length, 1, size, depth // 32))
        of_left, of_right = np.repeat(scales[:, index % scale_length], 32, axis=3)
        result = (left * of_left) @ (right * of_right).swapaxes(1, 2) + addend
        in_lanes = [np.hstack([mfma_input(each) for each in side]) for side in scales]
        return mfma_input(left), mfma_input(right), mfma_output(addend, "f32"), *in_lanes, mfma_output(result, "f32")

    op = f"amdgpu.scaled_mfma {size}x{size}x{depth} (%d[{index}] * %a) * (%e[{index}] * %b) + %c"
    return Case(f"{op} : {scale}, {kind}, {scale}, {kind}, {types[2]}", [*types, types[2]], values)


def sparse(rows, depth):
    """A matrix in which two of each four terms count: those terms, their places among the four, and the whole."""
    places = np.sort(RANDOM.random((rows, depth // 4, 4)).argsort(axis=2)[..., :2], axis=2)
    kept, whole = small(rows, depth // 4, 2), np.zeros((rows, depth // 4, 4), int)
    np.put_along_axis(whole, places, kept, axis=2)
    return kept.reshape(rows, -1), places.reshape(rows, -1), whole.reshape(rows, depth)


def index_word(places, chosen=0):
    """Two bits a place, as the set `chosen` of a register whose other bits are ones."""
    bits = 2 * places.shape[1]
    own = (places << 2 * np.arange(places.shape[1])).sum(axis=1)
    return (~((2**bits - 1 ^ own) << chosen * bits)).astype("<u4")[:, None]


def sparse_mfma(size, depth, a, b, c, abid=0):
    terms = size * depth // 128
    indices, field = {4: ("vector<4xi8>", np.int8), 8: ("vector<2xi16>", np.int16), 16: ("i32", np.int32)}[terms]
    types = [vector(terms, a), vector(2 * terms, b), vector(size * size // 64, c)]

    def values(wave):
        (kept, places, left), right, addend = sparse(size, depth), small(size, depth), small(1, size, size)
        inputs = mfma_input(kept[None]), mfma_input(right[None]), mfma_output(addend, c)
        return *inputs, index_word(mfma_input(places[None]), abid).view(field), mfma_output(left @ right.T + addend, c)

    op = f"amdgpu.sparse_mfma {size}x{size}x{depth} %a * %b + %c sparse(%d : {indices}) {{abid = {abid} : i32}}"
    return Case(f"{op} : {', '.join(types)}", [*types, indices, types[2]], values)


def exact_product(left, right, addend, element, flags):
    """`right` has a row for each column. Integers wrap or clamp, and the flags say how they are read."""
    left, right = (
        each % 2 ** int(element.lstrip("ui")) if f"unsigned{name}" in flags or element == "ui8" else each
        for each, name in [(left, "A"), (right, "B")]
    )
    result = left @ right.T + addend
    return result.clip(-(2**31), 2**31 - 1) if "clamp" in flags else result.astype(np.int32)


def addend_for(element):
    """Integers lie next to the ends of their range."""
    addend = small(16, 16)
    return np.where(addend > 0, 2**31 - addend, -(2**31) - addend) if element == "i32" else addend


def wmma(is_rdna3, wave, depth, a, b, c, flags=""):
    terms = wmma_input(np.zeros((16, depth)), a, is_rdna3, wave).shape[1]
    spacing = 2 if is_rdna3 and "16" in c else 1
    types = [vector(terms, a), vector(terms, b), vector(256 // wave * spacing, c)]

    def in_lanes(matrix, otherwise):
        lanes = np.full((wave, 256 // wave * spacing), otherwise)
        lanes[:, int("subword" in flags) :: spacing] = wmma_output(matrix, is_rdna3, wave)
        return lanes

    def values(wave):
        (left, right), addend = small(2, 16, depth), addend_for(c)
        result = in_lanes(exact_product(left, right, addend, a, flags), np.nan)
        return *(wmma_input(each, a, is_rdna3, wave) for each in (left, right)), in_lanes(addend, 99), result

    return Case(f"amdgpu.wmma 16x16x{depth} %a * %b + %c {{{flags}}} : {', '.join(types)}", [*types, types[2]], values)


FLOATS = [("f16", "f16", "f32"), ("bf16", "bf16", "f32"), ("f16",) * 3, ("bf16",) * 3]
INTEGERS = [(i, i, "i32", flags) for i in ("i8", "i4") for flags in ("", "unsignedA", "unsignedB, clamp")]
FP8 = [(a, b, "f32") for a, b in pairs(OCP)]


def rdna3_wmma(wave):
    cases = [*FLOATS, *INTEGERS, ("ui8", "ui8", "i32"), ("f16", "f16", "f16", "subwordOffset = 1 : i32")]
    return [wmma(True, wave, 16, *each) for each in cases]


def rdna4_wmma(wave):
    return [wmma(False, wave, 16, *each) for each in FLOATS + INTEGERS + FP8] + [wmma(False, wave, 32, *INTEGERS[3])]


def gfx1250_wmma():
    cases = [(4, "f32", "f32", "f32"), (64, "i8", "i8", "i32"), (64, "f8E5M2", "f8E4M3FN", "f16")]
    cases += [(32, *each) for each in FLOATS] + [(depth, *each) for each in FP8 for depth in (64, 128)]
    return [wmma(False, 32, *each) for each in cases]


def sparse_wmma(wave, depth, a, b, c, flags=""):
    terms = 8 * depth // wave
    types = [vector(terms, a), vector(2 * terms, b), vector(256 // wave, c)]

    def in_lanes(matrix):
        return np.concatenate(np.split(matrix, wave // 16, axis=1))

    def values(wave):
        (kept, places, left), right, addend = sparse(16, depth), small(16, depth), addend_for(c)
        result = wmma_output(exact_product(left, right, addend, a, flags), False, wave)
        indices = index_word(in_lanes(places)).view(np.int8)
        return in_lanes(kept), in_lanes(right), wmma_output(addend, False, wave), indices, result

    attributes = ", ".join(filter(None, [flags, "wave64" if wave == 64 else ""]))
    op = f"amdgpu.sparse_wmma 16x16x{depth} %a * %b + %c sparse(%d : vector<4xi8>) {{{attributes}}}"
    return Case(f"{op} : {', '.join(types)}", [*types, "vector<4xi8>", types[2]], values)


def rdna4_sparse(wave):
    cases = [(32, *each) for each in FLOATS + INTEGERS[: 6 if wave == 32 else 3] + FP8] + [(64, *INTEGERS[4])]
    return [sparse_wmma(wave, *each) for each in cases]


def scaled_wmma(rows, element, scale):
    a, b, c = vector(4 * rows, element), vector(64, element), vector(rows // 2, "f32")
    lanes = "a_first_scale_lane = 0 : i32, b_first_scale_lane = 16 : i32"
    op = f"amdgpu.scaled_wmma {rows}x16x128 (%d * %a) * (%d * %b) + %c {{{lanes}}} : {scale}, {a}, {scale}, {b}, {c}"
    return Case(op, [a, b, c, scale, c])


BOTH_UNSIGNED = "unsignedA, unsignedB"


def dot(length, a, b, c, flags=""):
    types = [vector(length, a), vector(length, b), c]

    def values(wave):
        (left, right), addend = small(2, wave, length), small(wave)
        low = 0 if BOTH_UNSIGNED in flags else -(2**31)
        addend = low + addend % 2**32 if c == "i32" else addend
        x, y = (v % 2 ** (32 // length) if f"unsigned{name}" in flags else v for v, name in [(left, "A"), (right, "B")])
        result = (x * y).sum(axis=1) + addend
        return left, right, addend, result.clip(low, low + 2**32 - 1) if "clamp" in flags else result

    return Case(f"amdgpu.dot %a * %b + %c {{{flags}}} : {', '.join(types)}", [*types, c], values)


def integer_dots(widths, signs):
    return [dot(32 // bits, f"i{bits}", f"i{bits}", "i32", flags) for bits in widths for flags in signs]


def mfma_row(form, cases, on, refusal=NO_MFMA):
    return row_of("amdgpu.mfma", form, list(cases), on=on, refusal=refusal)


def wmma_row(form, cases, on, refusal=NO_WMMA):
    return row_of("amdgpu.wmma", form, cases, on=on, refusal=refusal)


def dot_row(form, cases, on):
    return row_of("amdgpu.dot", form, cases, on=on, refusal="is only on gfx")


FOUR_NIBBLES = ["vector<4xi4>", "vector<4xi4>", "vector<4xi32>"]
ROWS = [
    mfma_row("f32, f16; i8 in blocks", family("f32", 1) + family("f16", 4) + family("i8", 4, "i32")[:3], "cdna*"),
    mfma_row("bf16 by 2 terms a lane, i8 by 4", family("bf16", 2) + family("i8", 4, "i32")[3:], "cdna[12]"),
    mfma_row(
        "bf16 by 4 terms a lane, f64",
        [*family("bf16", 4), mfma(16, 4, 1, *["f64"] * 3), mfma(4, 4, 4, *["f64"] * 3)],
        "cdna[234]",
    ),
    mfma_row(
        "i8 by 8 terms a lane; f64 negated",
        family("i8", 8, "i32")[3:] + [mfma(16, 4, 1, *["f64"] * 3, key, product=how) for key, how in NEGATED.items()],
        "cdna[34]",
    ),
    mfma_row(
        "xf32, FNUZ fp8",
        [XF32_ROUNDING, mfma(32, 4, 1, *["f32"] * 3, "reducePrecision"), *fp8_shapes(FNUZ)],
        "cdna3",
        "matrix cores of a CDNA chip|only on gfx942",
    ),
    mfma_row(
        "f16 and bf16 by 8 terms a lane, i8 by 16, OCP fp8, fp6, fp4",
        family("f16", 8)[3:]
        + family("bf16", 8)[3:]
        + family("i8", 16, "i32")[3:]
        + fp8_shapes(OCP)
        + [mfma(16, 128, 1, *OCP, "f32"), mfma(32, 64, 1, OCP[1], OCP[1], "f32")]
        + [mfma(16, 128, 1, FP4, FP4, "f32"), mfma(32, 64, 1, "f6E2M3FN", "f6E3M2FN", "f32")],
        "cdna4",
        "matrix cores of a CDNA chip|only on gfx950",
    ),
    mfma_row("cbsz, abid and blgp, in blocks", broadcasts(), "cdna*"),
    mfma_row(
        "blgp in one block, not of f32",
        [mfma(16, 16, 1, "f16", "f16", "f32", "", "bcast_first_16", lambda a, b, c: a @ np.tile(b[:, :4], (4, 1)) + c)],
        "cdna[12]",
    ),
    mfma_row("cbsz beyond its blocks", [mfma(16, 4, 1, *["f32"] * 3, "cbsz = 1 : i32")], "", "matrix cores|lower cbsz"),
    row_of(
        "amdgpu.scaled_mfma",
        "fp8, fp6, fp4; any byte of the scales",
        [
            scaled_mfma(16, FP4, 2),
            scaled_mfma(32, "f6E3M2FN", 3),
            scaled_mfma(32, OCP[0], 0),
            scaled_mfma(16, FP4, 1, 1),
        ],
        on="cdna4",
        refusal="is only on gfx950",
    ),
    row_of(
        "amdgpu.sparse_mfma",
        "f16, bf16 and i8, with 8 bytes of A a lane; abid",
        [
            sparse_mfma(16, 32, "f16", "f16", "f32", abid=3),
            sparse_mfma(32, 16, "bf16", "bf16", "f32"),
            sparse_mfma(16, 64, "i8", "i8", "i32", abid=1),
            sparse_mfma(32, 32, "i8", "i8", "i32"),
        ],
        on="cdna[34]",
        refusal="is only on gfx942 and gfx950",
    ),
    row_of("amdgpu.sparse_mfma", "FNUZ fp8", [sparse_mfma(16, 64, *FNUZ, "f32")], on="cdna3", refusal="only on gfx942"),
    row_of("amdgpu.sparse_mfma", "OCP fp8", [sparse_mfma(32, 32, *OCP, "f32")], on="cdna4", refusal="only on gfx950"),
    row_of(
        "amdgpu.sparse_mfma",
        "16 bytes of A a lane",
        [sparse_mfma(16, 64, "f16", "f16", "f32"), sparse_mfma(32, 64, "i8", "i8", "i32")],
        on="cdna4",
        refusal="is only on gfx950",
        instruction="(?s)v_smfmac_f32_16x16x64_f16.*v_smfmac_i32_32x32x64_i8",
    ),
    wmma_row("16 terms a lane, for waves of 32", rdna3_wmma(32), "rdna3"),
    wmma_row("16 terms a lane, for waves of 64", rdna3_wmma(64), "rdna3-w64"),
    wmma_row("8 terms a lane, and fp8", rdna4_wmma(32), "gfx11.7 rdna4", f"{NO_WMMA}|cannot convert f8"),
    wmma_row("4 terms a lane, and fp8", rdna4_wmma(64), "rdna4-w64", f"{NO_WMMA}|cannot convert f8"),
    wmma_row("K of 4, 32, 64 and 128", gfx1250_wmma(), "gfx12.5", f"{NO_WMMA}|cannot convert f8"),
    wmma_row(
        "4 terms of i4 a lane",
        [Case(f"amdgpu.wmma 16x16x16 %a * %b + %c : {', '.join(FOUR_NIBBLES)}", [*FOUR_NIBBLES, FOUR_NIBBLES[2]])],
        "",
        "WMMA instructions|is on no chip",
    ),
    row_of("amdgpu.sparse_wmma", "for waves of 32", rdna4_sparse(32), on="gfx11.7 rdna4", refusal="only on gfx1170"),
    row_of("amdgpu.sparse_wmma", "for waves of 64", rdna4_sparse(64), on="rdna4-w64", refusal="only on gfx1170"),
    row_of(
        "amdgpu.sparse_wmma",
        "f16 and bf16 with a K of 64; reuse",
        [sparse_wmma(32, 64, *each, "reuseA") for each in FLOATS],
        on="gfx12.5",
        refusal="is only on gfx1250 and gfx1251",
        instruction="v_swmmac_f32_16x16x64_f16.*matrix_a_reuse",
    ),
    row_of(
        "amdgpu.sparse_wmma", "a K of 128", [sparse_wmma(32, 128, *INTEGERS[0])], on="", refusal="64 bits of indices"
    ),
    row_of(
        "amdgpu.scaled_wmma",
        "blocks of 32 and 16 terms",
        [scaled_wmma(16, OCP[0], vector(4, SCALE)), scaled_wmma(32, FP4, vector(8, OCP[0]))],
        on="gfx12.5",
        refusal="is only on gfx1250 and gfx1251",
        instruction="v_wmma_scale_f32_16x16x128_f8f6f4",
    ),
    dot_row(
        "i8 and i4 of one sign; clamp",
        integer_dots((4, 8), ["", BOTH_UNSIGNED, "clamp", f"{BOTH_UNSIGNED}, clamp"]),
        "* !gcn3 !rdna1",
    ),
    dot_row("i8 and i4 of mixed signs", integer_dots((4, 8), ["unsignedA, clamp", "unsignedB"]), "rdna[34]* gfx*"),
    dot_row("i16", integer_dots([16], ["", BOTH_UNSIGNED]), "gcn5 cdna* rdna2*"),
    dot_row("f16 to f32", [dot(2, "f16", "f16", "f32")], "gcn5 cdna* rdna[234]* gfx11.7"),
    dot_row("bf16 to f32", [dot(2, "bf16", "bf16", "f32")], "cdna4 rdna[34]* gfx11.7"),
    dot_row("f16 or bf16 throughout", [dot(2, *["f16"] * 3), dot(2, *["bf16"] * 3)], "rdna[34]* gfx11.7"),
    dot_row("fp8", [dot(4, *each) for each in FP8], "gfx11.7 rdna4*"),
]
