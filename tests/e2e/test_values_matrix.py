"""MFMA, WMMA and dot products against NumPy. The matrices are dealt to the lanes element by element."""

import itertools

import numpy as np
import pytest
from ops.rows._cases import DTYPES
from ops.rows._layouts import mfma_input, mfma_output, wmma_input, wmma_output
from running import loaded, simulated
from support import case, kernel

import rocdl_build

NIBBLES = ("i4", "f4E2M1FN")
RANDOM = np.random.default_rng(0)


def product_kernel(name, op, flags, *operands):
    """One op, on a row of each of three arrays. An operand is its element and its length."""
    arguments, lines, types = [], ["%z = arith.constant 0 : index"], []
    for letter, (element, length) in zip("abc", operands, strict=True):
        stored = f"{length // 2}xi8" if element in NIBBLES else f"{length}x{element}"
        memref, vector = f"memref<?x{stored}>", f"vector<{stored}>"
        arguments.append(f"%{letter}s: {memref}")
        types.append(f"vector<{length}x{element}>" if length > 1 else element)
        access = f"%{letter}s[%t, %z] : {memref}" + (f", {vector}" if length > 1 else "")
        dialect = "vector" if length > 1 else "memref"
        if element in NIBBLES:
            lines.append(
                f"%{letter}8 = vector.load {access}\n%{letter} = vector.bitcast %{letter}8 : {vector} to {types[-1]}"
            )
        else:
            lines.append(f"%{letter} = {dialect}.load {access}")
    lines += [f"%d = amdgpu.{op} %a * %b + %c {flags} : {', '.join(types)}", f"{dialect}.store %d, {access}"]
    return kernel(", ".join(arguments), "\n".join(lines), name=name)


def together(sources):
    return "gpu.module @kernels {\n" + "".join(text.partition("\n")[2].rstrip()[:-1] for text in sources) + "}\n"


def launched(kernels, name, elements, *lanes):
    """For two waves, of which the second has the same A and B, and no C."""
    a, b, c = lanes
    arrays = np.concatenate([a, a]), np.concatenate([b, b]), np.concatenate([c, 0 * c])
    arrays = [array.astype(DTYPES[element]) for array, element in zip(arrays, elements, strict=True)]
    if elements[0] in NIBBLES:
        arrays[:2] = [x.view(np.uint8)[:, ::2] & 15 | x.view(np.uint8)[:, 1::2] << 4 for x in arrays[:2]]
    kernels.launch(name, *arrays, block=(len(arrays[0]),))
    return arrays[2].astype(np.float64).reshape(2, *c.shape)


def small(*shape):
    """Whole numbers that every format holds, and whose sums are exact."""
    return RANDOM.integers(-3, 4, shape)


def mfma_kernel(name, size, depth, blocks, a, b, c, flags="", blgp="none"):
    attributes = ", ".join(filter(None, [f"blocks = {blocks} : i32", flags]))
    terms = blocks * size * depth // 64
    operands = (a, terms), (b, terms), (c, blocks * size * size // 64)
    return product_kernel(name, f"mfma {size}x{size}x{depth}", f"{{{attributes}}} blgp = {blgp}", *operands)


def family(element, depth, result="f32"):
    """The five shapes that have `depth` terms in a lane."""
    shapes = [(32, depth, 2), (16, depth, 4), (4, depth, 16), (32, 2 * depth, 1), (16, 4 * depth, 1)]
    return [(*shape, element, element, result) for shape in shapes]


def fp8_shapes(*formats):
    pairs = itertools.product(formats, repeat=2)
    return [(size, 512 // size, 1, a, b, "f32") for a, b in pairs for size in (16, 32)]


DOUBLES = [(16, 4, 1, "f64", "f64", "f64"), (4, 4, 4, "f64", "f64", "f64")]
MFMA = {
    "gfx908": family("f32", 1) + family("f16", 4) + family("bf16", 2) + family("i8", 4, "i32"),
    "gfx90a": family("bf16", 4) + DOUBLES,
    "gfx942": [
        *family("i8", 8, "i32")[3:],
        *[(*shape, "reducePrecision") for shape in family("f32", 2)[3:]],
        *fp8_shapes("f8E4M3FNUZ", "f8E5M2FNUZ"),
    ],
    "gfx950": [
        *family("f16", 8)[3:],
        *family("bf16", 8)[3:],
        *family("i8", 16, "i32")[3:],
        *fp8_shapes("f8E4M3FN", "f8E5M2"),
        (16, 128, 1, "f8E4M3FN", "f8E5M2", "f32"),
        (32, 64, 1, "f8E5M2", "f8E5M2", "f32"),
        (16, 128, 1, "f4E2M1FN", "f4E2M1FN", "f32"),
    ],
}


@pytest.mark.parametrize("chip", MFMA)
def test_every_mfma(space, chip):
    (kernels,) = loaded(space, together(mfma_kernel(f"k{n}", *each) for n, each in enumerate(MFMA[chip])), chip)
    for n, (size, depth, blocks, *elements) in enumerate(MFMA[chip]):
        (a, b), c = small(2, blocks, size, depth), small(blocks, size, size)
        got = launched(kernels, f"k{n}", elements[:3], mfma_input(a), mfma_input(b), mfma_output(c, elements[2]))
        product = a @ b.swapaxes(1, 2)
        np.testing.assert_array_equal(got, [mfma_output(each, elements[2]) for each in (product + c, product)], str(n))


def test_mfma_broadcasts_blocks_and_negates(space):
    blocks_of_b = {
        "bcast_first_32": [0, 1, 0, 1],
        "bcast_second_32": [2, 3, 2, 3],
        "rotate_16_right": [1, 2, 3, 0],
        **{f"bcast_{nth}_16": [n] * 4 for n, nth in enumerate(["first", "second", "third", "fourth"])},
    }
    blocks_of_a = {(1, 0): [0, 0, 2, 2], (1, 1): [1, 1, 3, 3], (2, 2): [2] * 4}
    signs = {"negateA": (-1, 1), "negateB": (-1, 1), "negateC": (1, -1), "negateA, negateB, negateC": (1, -1)}
    cases = list(zip(itertools.cycle(blocks_of_a), blocks_of_b))
    shape = family("f32", 1)[1]
    sources = [mfma_kernel(blgp, *shape, f"cbsz = {s} : i32, abid = {i} : i32", blgp) for (s, i), blgp in cases]
    sources += [mfma_kernel(f"k{n}", *DOUBLES[0], flags) for n, flags in enumerate(signs)]
    (kernels,) = loaded(space, together(sources), "gfx942")
    (a, b), c = small(2, 4, 16, 1), small(4, 16, 16)
    for broadcast, blgp in cases:
        got = launched(kernels, blgp, shape[3:], mfma_input(a), mfma_input(b), mfma_output(c, "f32"))
        expected = a[blocks_of_a[broadcast]] @ b[blocks_of_b[blgp]].swapaxes(1, 2) + c
        np.testing.assert_array_equal(got[0], mfma_output(expected, "f32"))
    (a, b), c = small(2, 1, 16, 4), small(1, 16, 16)
    for n, (of_product, of_c) in enumerate(signs.values()):
        got = launched(kernels, f"k{n}", ["f64"] * 3, mfma_input(a), mfma_input(b), mfma_output(c, "f64"))
        np.testing.assert_array_equal(got[0], mfma_output(of_product * a @ b.swapaxes(1, 2) + of_c * c, "f64"))


def test_xf32_drops_the_low_bits(space):
    (kernels,) = loaded(space, mfma_kernel("main", 16, 8, 1, "f32", "f32", "f32", "reducePrecision"), "gfx942")
    a = np.full((64, 2), 1 + 2**-10 + 2**-12)
    assert (launched(kernels, "main", ["f32"] * 3, a, np.ones((64, 2)), np.zeros((64, 4))) == 8 + 2**-7).all()


def wmma_cases(chip):
    """The depth, the three elements, and the flags."""
    floats = [("f16", "f16", "f32"), ("bf16", "bf16", "f32"), ("f16",) * 3, ("bf16",) * 3]
    fp8 = [(a, b, "f32") for a, b in itertools.product(["f8E4M3FN", "f8E5M2"], repeat=2)]
    if chip == "gfx1250":
        cases = [(4, "f32", "f32", "f32"), (64, "i8", "i8", "i32"), (64, "f8E5M2", "f8E4M3FN", "f16")]
        cases += [(32, *each) for each in floats] + [(depth, *each) for each in fp8 for depth in (64, 128)]
        return [(*each, "") for each in cases]
    cases = [(16, *each, "") for each in floats]
    cases += [(16, i, i, "i32", flags) for i in ("i8", "i4") for flags in ("", "unsignedA", "unsignedB, clamp")]
    if chip == "gfx1100":
        return [*cases, (16, "f16", "f16", "f16", "subwordOffset = 1 : i32")]
    return [*cases, (32, "i4", "i4", "i32", ""), *[(16, *each, "") for each in fp8]]


def wmma_kernel(name, chip, wave, depth, a, b, c, flags):
    terms = wmma_input(np.zeros((16, depth)), a, chip == "gfx1100", wave).shape[1]
    results = 256 // wave * (2 if chip == "gfx1100" and "16" in c else 1)
    return product_kernel(name, f"wmma 16x16x{depth}", f"{{{flags}}}", (a, terms), (b, terms), (c, results))


@pytest.mark.parametrize(("chip", "wave"), [*itertools.product(["gfx1100", "gfx1201"], [32, 64]), ("gfx1250", 32)])
def test_every_wmma(space, chip, wave):
    cases = wmma_cases(chip)
    source = together(wmma_kernel(f"k{n}", chip, wave, *each) for n, each in enumerate(cases))
    (kernels,) = loaded(space, source, chip, "--set", f"wave-size={wave}")
    for n, (depth, *elements, flags) in enumerate(cases):
        (a, b), c = small(2, 16, depth), small(16, 16)
        if elements[2] == "i32":
            c = np.where(c > 0, 2**31 - c, -(2**31) - c)
        lanes = [wmma_input(each, elements[0], chip == "gfx1100", wave) for each in (a, b)]
        spacing = 2 if chip == "gfx1100" and "16" in elements[2] else 1
        used = slice(int("subword" in flags), None, spacing)
        addend = np.full((wave, 256 // wave * spacing), 99)
        addend[:, used] = wmma_output(c, chip == "gfx1100", wave)
        got = launched(kernels, f"k{n}", elements, *lanes, addend)[0, :, used]
        a, b = (x % 2 ** int(elements[0][1:]) if f"unsigned{name}" in flags else x for x, name in [(a, "A"), (b, "B")])
        expected = a @ b.T + c
        expected = expected.clip(-(2**31), 2**31 - 1) if "clamp" in flags else expected.astype(np.int32)
        np.testing.assert_array_equal(got, wmma_output(expected, chip == "gfx1100", wave), str(cases[n]))


@pytest.mark.parametrize(("name", "chip"), [("mfma", "gfx942"), ("wmma_rdna3", "gfx1100"), ("wmma_rdna4", "gfx1201")])
def test_whole_matrices_multiply(space, name, chip):
    (kernels,) = loaded(space, case(f"matmul-{name.replace('_', '-')}"), chip)
    (a, b), c = RANDOM.normal(size=(2, 256, 256)).astype(np.float16), np.zeros((256, 256), np.float32)
    kernels.launch("matmul", a, b, c, grid=(16, 16), block=(kernels.wave_size,))
    np.testing.assert_allclose(c, a.astype(np.float64) @ b.T.astype(np.float64), atol=1e-3)


def test_misuse_of_a_matrix_op_is_a_fault(space):
    (kernels,) = simulated(space, wmma_kernel("main", "gfx1100", 32, 16, "f16", "f16", "f32", ""), "gfx1100")
    a, b, c = np.ones((64, 16), np.float16), np.ones((64, 16), np.float16), np.zeros((64, 8), np.float32)
    with pytest.raises(rocdl_build.KernelFault, match=r"only 8 of a wave's 32 lanes run a matrix op.*thread \(32,"):
        kernels.launch("main", a, b, c, block=(40,))
    b[51, 7] = 2
    with pytest.raises(rocdl_build.KernelFault, match="lanes 3 and 19 give a WMMA different parts of B"):
        kernels.launch("main", a, b, c, block=(64,))


def test_the_simulator_refuses_a_modifier_that_the_instruction_lacks(space):
    source = mfma_kernel("main", *family("f16", 4)[4], blgp="bcast_first_32")
    space.without(["chip-ops"], "gfx942", source).build()
    kernels = rocdl_build.load_kernels(space.out, "k")
    with pytest.raises(rocdl_build.KernelFault, match=r"does not model blgp for rocdl\.mfma\.f32\.16x16x16f16"):
        launched(kernels, "main", ["f16", "f16", "f32"], *small(3, 64, 4))


BOTH_UNSIGNED = "unsignedA, unsignedB"
DOTS = {
    "gfx942": [
        (2, "f16", "f16", "f32", ""),
        *[(32 // bits, f"i{bits}", f"i{bits}", "i32", flags) for bits in (4, 8, 16) for flags in ("", BOTH_UNSIGNED)],
        *[(4, "i8", "i8", "i32", flags) for flags in ("clamp", f"{BOTH_UNSIGNED}, clamp")],
    ],
    "gfx1201": [
        *[(2, *each, "") for each in [("f16",) * 3, ("bf16",) * 3, ("bf16", "bf16", "f32")]],
        (4, "f8E4M3FN", "f8E5M2", "f32", ""),
        (4, "i8", "i8", "i32", "unsignedA, clamp"),
        (8, "i4", "i4", "i32", "unsignedB"),
    ],
}


@pytest.mark.parametrize("chip", DOTS)
def test_dot_products(space, chip):
    source = together(
        product_kernel(f"k{n}", "dot", f"{{{flags}}}", (a, length), (b, length), (c, 1))
        for n, (length, a, b, c, flags) in enumerate(DOTS[chip])
    )
    (kernels,) = loaded(space, source, chip)
    for n, (length, *elements, flags) in enumerate(DOTS[chip]):
        (a, b), c = small(2, 64, length), small(64, 1)
        low = 0 if BOTH_UNSIGNED in flags else -(2**31)
        if elements[2] == "i32":
            c = low + c % 2**32
        got = launched(kernels, f"k{n}", elements, a, b, c)[0]
        a, b = (x % 2 ** (32 // length) if f"unsigned{name}" in flags else x for x, name in [(a, "A"), (b, "B")])
        expected = (a * b).sum(axis=1, keepdims=True) + c
        expected = expected.clip(low, low + 2**32 - 1) if "clamp" in flags else expected
        np.testing.assert_array_equal(got, expected.astype(np.int32), str(DOTS[chip][n]))
