"""Arithmetic on the widths and shapes that the op table leaves out, on one chip of each wave size."""

import numpy as np
import pytest
from ops.rows import _floats as floats
from ops.rows import _integers as integers
from ops.rows._elementwise import ROW, SCALAR, table
from ops.rows._exact import MODES
from ops.test_ops import run
from running import loaded
from support import kernel

BOTH_WAVES = ("cdna3", "rdna3")
GROUPS = (integers.plain, integers.divisions, integers.extended, integers.casts, integers.of_math)


def integer_row(kind, groups=GROUPS, shape=SCALAR):
    return table(kind, integers.inputs(kind), [case for group in groups for case in group(kind)], shapes=(shape,))


def test_integers(space):
    rows = [integer_row(kind) for kind in ("i1", "i4", "i24", "i128", "index")]
    rows += [integer_row(kind, (integers.casts, integers.of_math), ROW) for kind in ("i4", "i24", "i48")]
    run(space, [(rows, BOTH_WAVES)])


def test_floats(space):
    rows = [
        table(kind, floats.inputs(kind), floats.basic(kind, modes) + floats.fused(kind, modes))
        for kind, modes in {"f32": MODES, "f64": MODES[1:3], "bf16": MODES[3:]}.items()
    ]
    rows += [table(kind, floats.tame_inputs(kind), floats.library(kind)) for kind in ("f64", "f16", "bf16")]
    rows += [table(kind, floats.inputs(kind), floats.chained(kind), shapes=(ROW,)) for kind in ("f16", "bf16")]
    rows.append(table("bf16", floats.inputs("bf16"), floats.comparisons("bf16")))
    small = "f4E2M1FN"
    rows.append(table(small, floats.inputs(small), floats.exact(small) + floats.exact_math(small)))
    run(space, [(rows, BOTH_WAVES)])


CARRY = kernel(
    "%x: index, %out: memref<2xi32>",
    """%sum, %carry = arith.addui_extended %x, %x : index, i1
    %zeros = math.ctlz %x : index
    %a = arith.extui %carry : i1 to i32
    %b = arith.index_cast %zeros : index to i32
    %both = vector.from_elements %a, %b : vector<2xi32>
    vector.store %both, %out[%t] : memref<2xi32>, vector<2xi32>""",
)


def test_an_index_of_32_bits(space):
    for kernels in loaded(space, CARRY, "gfx942,gfx1100", "--set", "index-bitwidth=32"):
        for number, expected in ((1, [0, 31]), (-1, [1, 0])):
            out = np.zeros(2, np.int32)
            kernels.launch("main", number, out, grid=1, block=1)
            assert out.tolist() == expected


def test_without_integer_widths(space):
    assert "expected LLVM IR Dialect type" in space.without(["integer-widths"], "gfx942", CARRY).build(status=1).err


TRIPLE = "vector<3xi48>"
THROUGH_A_HELPER = kernel(
    "%data: memref<3xi48>",
    f"""%x = vector.load %data[%t] : memref<3xi48>, {TRIPLE}
    %y = func.call @square(%x) : ({TRIPLE}) -> {TRIPLE}
    vector.store %y, %data[%t] : memref<3xi48>, {TRIPLE}""",
    beside=f"""func.func @square(%x: {TRIPLE}) -> {TRIPLE} attributes {{no_inline}} {{
    %y = arith.muli %x, %x : {TRIPLE}
    return %y : {TRIPLE} }}""",
)


def test_an_odd_vector_through_a_helper(space):
    numbers = [3, 2**23 + 1, 2**47 + 5]
    for kernels in loaded(space, THROUGH_A_HELPER, "gfx942,gfx1100"):
        data = np.array(numbers, np.uint64)
        kernels.launch("main", data, grid=1, block=1)
        assert data.tolist() == [number**2 % 2**48 for number in numbers]


def test_without_odd_vectors(space):
    assert "crashed" in space.without(["odd-vectors"], "gfx942", THROUGH_A_HELPER).build(status=1).err


def extending(shape, wide):
    body = f"""%pad = arith.constant 0.0 : f16
    %x = vector.transfer_read %from[%t, %t], %pad {{in_bounds = [true, true]}} : memref<{shape}xf16>, vector<{shape}xf16>
    %y = arith.extf %x : vector<{shape}xf16> to vector<{shape}x{wide}>
    vector.transfer_write %y, %to[%t, %t] {{in_bounds = [true, true]}} : vector<{shape}x{wide}>, memref<{shape}x{wide}>"""
    return kernel(f"%from: memref<{shape}xf16>, %to: memref<{shape}x{wide}>", body)


@pytest.mark.parametrize(("rows", "lanes", "bits"), [(1, 5, 32), (2, 6, 32), (1, 7, 32), (1, 7, 64)])
def test_extending_an_odd_number_of_halves(space, rows, lanes, bits):
    for kernels in loaded(space, extending(f"{rows}x{lanes}", f"f{bits}"), "gfx942,gfx1100"):
        halves = np.arange(1, rows * lanes + 1, dtype=np.float16).reshape(rows, lanes) / 3
        out = np.zeros(halves.shape, f"float{bits}")
        kernels.launch("main", halves, out)
        np.testing.assert_array_equal(out, halves)


def test_without_odd_halves(space):
    assert "crashed" in space.without(["odd-halves"], "gfx942", extending("1x6", "f32")).build(status=1).err


def test_a_global_of_one_odd_integer_has_its_whole_slot(space):
    body = """%global = memref.get_global @five : memref<i24>
    %lds = memref.alloc() : memref<i24, 3>
    memref.copy %global, %lds : memref<i24> to memref<i24, 3>
    memref.copy %lds, %out : memref<i24, 3> to memref<i24>"""
    source = kernel("%out: memref<i24>", body, beside='memref.global "private" @five : memref<i24> = dense<5>')
    for kernels in loaded(space, source, "gfx942"):
        out = np.zeros((), np.uint32)
        kernels.launch("main", out)
        assert out == 5


def test_at_opt_level_0(space):
    plain = {"options": {"opt-level": 0}}
    rows = [
        table("bf16", floats.inputs("bf16"), floats.basic("bf16") + floats.chained("bf16"), **plain),
        table("f16", floats.inputs("f16"), floats.basic("f16"), shapes=(ROW,), **plain),
        table("i1", integers.inputs("i1"), integers.divisions("i1"), **plain),
    ]
    run(space, [(rows, ["cdna3", "gfx12.5"])])


def test_without_bf16_unoptimized(space):
    source = kernel(
        "%x: bf16, %out: memref<bf16>", "%y = arith.mulf %x, %x : bf16\nmemref.store %y, %out[] : memref<bf16>"
    )
    space.without(["bf16-unoptimized"], "gfx1250", source, "[options]\nopt-level = 0")
    assert "v2bf16 = scalar_to_vector" in space.build(status=1).err


def test_without_f16_unoptimized(space):
    row = table("f16", floats.inputs("f16"), floats.basic("f16"), shapes=(ROW,))
    source = f"gpu.module @kernels {{ {row.function('main')} }}"
    space.without(["f16-unoptimized"], "gfx942", source, "[options]\nopt-level = 0")
    assert "copyPhysReg" in space.build(status=1).err
