"""Schedules that MLIR would apply wrongly are refused, and their harmless twins give the right values."""

import numpy as np
import pytest
from portable import Program, generic
from support import kernel

import rocdl_build


@pytest.mark.parametrize(
    ("transform", "results"),
    [("pack %op packed_sizes = [2]", 1), ("split_reduction %op {split_factor = 2, insert_split_dimension = 0}", 4)],
)
def test_a_transform_that_would_leave_an_index_wrong_is_refused(space, transform, results):
    def source(weight):
        body = f"{weight}\n%term = arith.index_cast %i : index to i32\n%y = arith.muli %x, %term : i32\n"
        body += "%sum = arith.addi %y, %o : i32\nlinalg.yield %sum : i32"
        program = Program("4xi32 i32", "i32", "%r = " + generic("i->", "r", "%a:!a:i32", "%b:!b:i32", body, "!r"), None)
        return f"""!op = !transform.any_op {program.text("f")}
        transform.sequence failures(propagate) {{ ^bb0(%root: !op):
          %op = transform.structured.match ops{{["linalg.generic"]}} in %root : (!op) -> !op
          transform.structured.{transform} : (!op) -> ({", ".join(["!op"] * results)})
        }}"""

    said = space.compile(source("%i = linalg.index 0 : index"), "gfx942", "--pipeline", "linalg", status=1).err
    assert f"k.mlir:8:6: error: transform.structured.{transform.split()[0]} changes the loops" in said
    space.compile(source("%i = arith.constant 3 : index"), "gfx942", "--pipeline", "linalg")
    assert rocdl_build.load_kernels(space.out, "k").call("f", np.arange(4, dtype=np.int32), np.array(1, np.int32)) == 19


SOFTMAX = "%r = linalg.softmax dimension(1) ins(%a : !a) outs(%a : !a) -> !r"
SUMS = "%r = linalg.reduce {arith.addf} ins(%a : !a) outs(%b : !b) dimensions = [1]"


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (
            Program("?5x?7xf32", "?5x?7xf32", SOFTMAX, lambda a: np.exp(a) / np.exp(a).sum(1)[:, None], tolerance=1e-5),
            "the schedule tiles this softmax along its own dimension",
        ),
        (Program("5x7xf32 5xf32", "5xf32", SUMS, lambda a, b: b + a.sum(1)), "tiling is not thread safe at axis #1; "),
    ],
    ids=["softmax", "sums"],
)
def test_an_axis_whose_tiles_depend_on_each_other_must_stay_whole(space, program, cause):
    def source(columns):
        return f"""!op = !transform.any_op {program.text("f")}
        transform.sequence failures(propagate) {{ ^bb0(%root: !op):
          %op = transform.structured.match ops{{["linalg.softmax", "linalg.reduce"]}} in %root : (!op) -> !op
          transform.structured.tile_using_forall %op tile_sizes [2, {columns}] : (!op) -> (!op, !op)
        }}"""

    assert f"k.mlir:5:6: error: {cause}" in space.compile(source(3), "gfx942", "--pipeline", "linalg", status=1).err
    space.compile(source(0), "gfx942", "--pipeline", "linalg")
    program.check(rocdl_build.load_kernels(space.out, "k"), "f")


def scheduled(program, transform, target="linalg.generic"):
    """With a kernel beside it, since vectorized work stays on the host."""
    return f"""!op = !transform.any_op {program.text("f")}
    {kernel("", "")}
    transform.sequence failures(propagate) {{ ^bb0(%root: !op):
      %op = transform.structured.match ops{{["{target}"]}} in %root : (!op) -> !op
      {transform}
    }}"""


def assert_refused(space, source, text, cause):
    line = source[: source.index(text)].count("\n") + 1
    said = space.compile(source, "gfx942", "--pipeline", "linalg", status=1).err
    assert any(f"k.mlir:{line}:" in each and cause in each for each in said.splitlines()), said


def assert_right(space, program, source):
    space.compile(source, "gfx942", "--pipeline", "linalg")
    program.check(rocdl_build.load_kernels(space.out, "k"), "f")
    assert "rocdl_build." not in (space.out / "k" / "01-buffers.mlir").read_text()


def rows(body, reference, results="5xf32"):
    op = generic("ij->i", "pr", "%a:!a:f32", "%b:!b:f32", f"{body}\nlinalg.yield %total : f32", results and "!r")
    return Program("5x7xf32 5xf32", results, f"%r = {op}" if results else op, reference, tolerance=1e-5)


SQUARES = "%term = arith.mulf %x, %x : f32\n%total = arith.addf %term, %o : f32"
POWERS = "%term = math.exp %x : f32\n%total = arith.addf %term, %o : f32"
PAD = """transform.structured.pad %op pad_to_multiple_of [4]
  {copy_back_op = "none", padding_dimensions = [1], padding_values = [0.0 : f32, 0.0 : f32]} : (!op) -> (!op, !op, !op)"""
PROMOTE = """%tile, %loop = transform.structured.tile_using_for %op tile_sizes [0, 4] : (!op) -> (!op, !op)
transform.structured.promote %tile {operands_to_promote = [0], use_full_tiles_by_default} : (!op) -> !op"""


@pytest.mark.parametrize(
    ("transform", "results"),
    [("transform.structured.pack %op packed_sizes = [0, 4] : (!op) -> !op", "5xf32"), (PAD, "5xf32"), (PROMOTE, "")],
    ids=["pack", "pad", "promote"],
)
def test_zeros_pad_only_a_sum_of_products(space, transform, results):
    assert_refused(space, scheduled(rows(POWERS, None, results), transform), "%total =", "pad a reduced axis")
    squares = rows(SQUARES, lambda a, b: b + (a * a).sum(1), results)
    assert_right(space, squares, scheduled(squares, transform))


def test_any_reduction_is_padded_with_the_schedules_own_value(space):
    products = rows("%total = arith.mulf %x, %o : f32", lambda a, b: b * a.prod(1))
    assert_right(space, products, scheduled(products, PAD.replace("0.0", "1.0")))


VECTORIZE = "transform.structured.vectorize %op : !op"


def gathering(index, reference=None):
    body = f"%j = linalg.index 0 : index\n%k = {index}\n%y = tensor.extract %a[%k] : !a\nlinalg.yield %y : f32"
    return Program("20xf32 8xf32", "8xf32", "%r = " + generic("i", "p", "", "%b:!b:f32", body, "!r"), reference)


@pytest.mark.parametrize("index", ["arith.addi %j, %j : index", "affine.apply affine_map<(i) -> (i + i mod 3)>(%j)"])
def test_an_uneven_index_is_not_vectorized(space, index):
    assert_refused(space, scheduled(gathering(index), VECTORIZE), "%y =", "can take this index to rise by one")


@pytest.mark.parametrize(("name", "part"), [("addi", slice(2, 10)), ("muli", slice(0, 16, 2))])
def test_a_shifted_or_scaled_index_is_vectorized(space, name, part):
    program = gathering(f"arith.{name} %j, %c2 : index", lambda a, _: a[part])
    assert_right(space, program, scheduled(program, VECTORIZE))


def test_a_slice_is_vectorized_only_without_strides(space):
    def inserting(stride):
        body = f"%r = tensor.insert_slice %a into %b[0][4][{stride}] : !a into !b"
        return Program("4xf32 8xf32", "8xf32", body, lambda a, b: [*a, *b[4:]])

    assert_refused(
        space, scheduled(inserting(2), VECTORIZE, "tensor.insert_slice"), "%r =", "drop this slice's strides"
    )
    assert_right(space, inserting(1), scheduled(inserting(1), VECTORIZE, "tensor.insert_slice"))


LAYER = Program(
    "5x8xf32 8x3xf32 5x3xf32",
    "5x3xf32",
    """%start = linalg.square ins(%c : !c) outs(%c : !c) -> !c
    %r = linalg.matmul ins(%a, %b : !a, !b) outs(%start : !c) -> !r""",
    lambda a, b, c: c * c + a @ b,
)
FUSE = "%tile, %loop = transform.structured.fuse %op tile_sizes [SIZES] : (!op) -> (!op, !op)"
THEN_TERMS = "\ntransform.structured.tile_using_for %tile tile_sizes [0, 0, 3] : (!op) -> (!op, !op)"


def test_a_sums_start_is_fused_only_outside_the_loop_over_its_terms(space):
    source = scheduled(LAYER, FUSE.replace("SIZES", "0, 0, 3"), "linalg.matmul")
    assert_refused(space, source, "%start = linalg", "again for each tile of a reduced axis")
    assert_right(space, LAYER, scheduled(LAYER, FUSE.replace("SIZES", "2, 0, 0") + THEN_TERMS, "linalg.matmul"))


def test_a_start_that_has_a_loop_of_its_own_is_not_fused(space):
    apart = """%start = transform.get_producer_of_operand %op[2] : (!op) -> !op
    transform.structured.tile_using_forall %start tile_sizes [2] : (!op) -> (!op, !op)\n"""
    assert_right(space, LAYER, scheduled(LAYER, apart + FUSE.replace("SIZES", "0, 0, 3"), "linalg.matmul"))


def test_a_pooling_window_is_not_padded(space):
    pool = Program("2x6x3xf32 3xf32 2x4x3xf32", "2x4x3xf32", "", None)
    pool.body = "%r = linalg.pooling_nwc_max ins(%a, %b : !a, !b) outs(%c : !c) -> !r"
    transform = """transform.structured.pad_tiling_interface %op to padding_sizes [0, 0, 0, 4] pad_to_multiple_of
      {padding_values = [0xFF800000 : f32, 0xFF800000 : f32, 0xFF800000 : f32]} : (!op) -> (!op, !op)"""
    assert_refused(space, scheduled(pool, transform, "linalg.pooling_nwc_max"), "%r =", "can widen this op's window")


def test_a_winograd_tile_is_not_cut(space):
    convolution = Program("1x4x4x1xf32 1x3x3x1xf32 1x2x2x1xf32", "1x2x2x1xf32", "", None)
    convolution.body = "%r = linalg.conv_2d_nhwc_fhwc ins(%a, %b : !a, !b) outs(%c : !c) -> !r"
    transform = """transform.structured.winograd_conv2d %op {fmr = 0 : i32} : (!op) -> !op
    %input = transform.structured.match ops{["linalg.winograd_input_transform"]} in %root : (!op) -> !op
    transform.structured.tile_using_for %input tile_sizes [1] : (!op) -> (!op, !op)"""
    assert_refused(space, scheduled(convolution, transform, "linalg.conv_2d_nhwc_fhwc"), "%r =", "must stay whole")


def after_a_product(second, reference=None):
    """A matmul onto %start, and then %r."""
    body = f"""%start = linalg.square ins(%c : !c) outs(%c : !c) -> !c
    %p = linalg.matmul ins(%a, %b : !a, !b) outs(%start : !c) -> !c
    %r = {second}"""
    return Program("5x5xf32 5x5xf32 5x5xf32", "5x5xf32", body, reference)


def fusing_the_product(program, loop):
    transform = f"""%last = transform.get_producer_of_operand %op[0] : (!op) -> !op
    %product = transform.get_producer_of_operand %last[0] : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_{loop} %last tile_sizes [0, 2] : (!op) -> (!op, !op)
    transform.structured.fuse_into_containing_op %product into %loop : (!op, !op) -> (!op, !op)"""
    return scheduled(program, transform, "func.return")


@pytest.mark.parametrize("loop", ["for", "forall"])
@pytest.mark.parametrize(
    "second",
    [
        "linalg.matmul ins(%p, %b : !c, !b) outs(%start : !c) -> !r",
        "linalg.transpose ins(%p : !c) outs(%start : !c) permutation = [1, 0]",
    ],
    ids=["matmul", "transpose"],
)
def test_an_op_is_not_fused_into_a_loop_that_overwrites_its_start(space, second, loop):
    assert_refused(space, fusing_the_product(after_a_product(second), loop), "%p =", "which the loop has too")


@pytest.mark.parametrize("loop", ["for", "forall"])
@pytest.mark.parametrize(
    ("second", "reference"),
    [
        ("linalg.matmul ins(%p, %b : !c, !b) outs(%a : !a) -> !r", lambda a, b, c: a + (c * c + a @ b) @ b),
        ("linalg.add ins(%p, %b : !c, !b) outs(%start : !c) -> !r", lambda a, b, c: c * c + a @ b + b),
    ],
    ids=["apart", "elementwise"],
)
def test_an_op_is_fused_where_its_start_is_safe(space, second, reference, loop):
    program = after_a_product(second, reference)
    assert_right(space, program, fusing_the_product(program, loop))


@pytest.mark.parametrize("loop", ["for", "forall"])
def test_a_layer_with_one_outs_is_fused_whole(space, loop):
    second = """linalg.add ins(%p, %b : !c, !b) outs(%start : !c) -> !c
    %r = linalg.abs ins(%biased : !c) outs(%start : !c) -> !r"""
    program = after_a_product(second, lambda a, b, c: abs(c * c + a @ b + b))
    program.body = program.body.replace("%r = linalg.add", "%biased = linalg.add")
    transform = f"""%tile, %loop = transform.structured.tile_using_{loop} %op tile_sizes [0, 2] : (!op) -> (!op, !op)
    %rest = transform.structured.match ops{{["linalg.add", "linalg.matmul"]}} in %root : (!op) -> !op
    transform.structured.fuse_into_containing_op %rest into %loop : (!op, !op) -> (!op, !op)"""
    assert_right(space, program, scheduled(program, transform, "linalg.abs"))


@pytest.mark.parametrize(
    "second",
    [
        "linalg.matmul ins(%p, %b : !c, !b) outs(%start : !c) -> !r",
        "linalg.add ins(%p, %beside : !c, !c) outs(%start : !c) -> !r",
    ],
    ids=["after", "beside"],
)
def test_an_op_is_not_fused_if_another_needs_their_start(space, second):
    body = f"""%start = linalg.square ins(%c : !c) outs(%c : !c) -> !c
    {"%beside = linalg.matmul ins(%a, %b : !a, !b) outs(%start : !c) -> !c" if "%beside" in second else ""}
    %p = linalg.negf ins(%a : !a) outs(%start : !c) -> !c
    %r = {second}"""
    program = Program("5x5xf32 5x5xf32 5x5xf32", "5x5xf32", body, None)
    assert_refused(space, fusing_the_product(program, "forall"), "%p =", "which the loop has too")
