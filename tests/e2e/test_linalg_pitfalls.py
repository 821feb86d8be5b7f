"""Programs that MLIR's own folding, fusion and analyses get wrong, by their values in the linalg pipeline."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from portable import Program, check_all, generic
from running import loaded, simulated
from support import kernel

ADD = "%sum = arith.addf %x, %o : f32\nlinalg.yield %sum : f32"
UPDATE = "%t = " + generic("i->i", "p", "%a:!a:f32", "%b:!b:f32", ADD, "!b") + "\n"
SPREAD = "%e = tensor.empty() : !r\n%r = linalg.broadcast ins(%t : !a) outs(%e : !r) dimensions = [0]"
EMPTY = "%e = tensor.empty() : !r\n"
# A tensor of the elements of %a, which a body reads from the memref.
LOADED = "%e = tensor.empty() : tensor<4xf32>\n%t = " + generic(
    "i", "p", "", "%e:tensor<4xf32>:f32", "%i = linalg.index 0 : index\nBODY\nlinalg.yield %v : f32", "tensor<4xf32>"
)
CLEAR = "\n%zero = arith.constant 0.0 : f32\nlinalg.fill ins(%zero : f32) outs(%a : !a)\n"
NEGATED_INTO_B = """%u = arith.negf %t : tensor<4xf32>
bufferization.materialize_in_destination %u in writable %b : (tensor<4xf32>, !b) -> ()"""

FUSIONS = {
    "update_then_spread": Program("4xf32 4xf32", "3x4xf32", UPDATE + SPREAD, lambda a, b: np.tile(a + b, (3, 1))),
    "update_then_product": Program(
        "4xf32 4xf32 3x4xf32 3xf32",
        "3xf32",
        UPDATE + "%r = linalg.matvec ins(%c, %t : !c, !b) outs(%d : !d) -> !d",
        lambda a, b, c, d: d + c @ (a + b),
    ),
    "update_then_repeat": Program(
        "4xf32 4xf32",
        "4xf32",
        UPDATE + EMPTY + "%r = " + generic("0->i", "p", "%t:!b:f32", "%e:!r:f32", "linalg.yield %x : f32", "!r"),
        lambda a, b: (a + b)[[0, 0, 0, 0]],
    ),
    "update_then_negate": Program(
        "?70xf32 ?70xf32", "?70xf32", UPDATE + "%r = arith.negf %t : !r", lambda a, b: -(a + b), kernels=1
    ),
    "load_then_clear": Program(
        "4xf32 4xf32",
        "",
        LOADED.replace("BODY", "%v = memref.load %a[%i] : !a") + CLEAR + NEGATED_INTO_B,
        lambda a, b: -a,
    ),
    "read_then_clear": Program(
        "5xf32 4xf32",
        "",
        """%whole = bufferization.to_tensor %a restrict : !a to tensor<5xf32>
        %part = tensor.extract_slice %whole[1] [4] [1] : tensor<5xf32> to tensor<4xf32>
        %t = arith.mulf %part, %part : tensor<4xf32>"""
        + CLEAR
        + NEGATED_INTO_B,
        lambda a, b: -(a[1:] ** 2),
    ),
    "count_then_spread": Program(
        "3x4xf32 4xf32",
        "",
        LOADED.replace(
            "BODY", "%v = arith.constant 1.0 : f32\n%w = memref.atomic_rmw addf %v, %b[%i] : (f32, !b) -> f32"
        )
        + """%all = tensor.empty() : tensor<3x4xf32>
        %u = linalg.broadcast ins(%t : tensor<4xf32>) outs(%all : tensor<3x4xf32>) dimensions = [0]
        bufferization.materialize_in_destination %u in writable %a : (tensor<3x4xf32>, !a) -> ()""",
        lambda a, b: b + 1,
    ),
    "count_alone": Program(
        "4xf32",
        "",
        LOADED.replace(
            "BODY", "%v = arith.constant 1.0 : f32\n%w = memref.atomic_rmw addf %v, %a[%i] : (f32, !a) -> f32"
        ),
        lambda a: a + 1,
    ),
}


def partial_copy(maps, body="linalg.yield %x : f32"):
    """After a call, whose inlining folds."""
    copy = generic(maps, "p", "%t:!a:f32", "%b:!b:f32", body, "!b")
    return f"%t = func.call @squared(%a) : (!a) -> !a\n%r = {copy}"


EYE = np.eye(3, dtype=bool)
COPIES = {
    "squared": Program("3x3xf32", "3x3xf32", "%r = arith.mulf %a, %a : !a", lambda a: a * a),
    "diagonal": Program("3x3xf32 3x3xf32", "3x3xf32", partial_copy("ii->ii"), lambda a, b: np.where(EYE, a * a, b)),
    "row": Program("3x3xf32 3x3xf32", "3x3xf32", partial_copy("0i->0i"), lambda a, b: [a[0] ** 2, *b[1:]]),
    "idle_read": Program(
        "3x3xf32 3x3xf32",
        "3x3xf32",
        partial_copy("ii->ii", "%idle = arith.negf %o : f32\nlinalg.yield %x : f32"),
        lambda a, b: np.where(EYE, a * a, b),
    ),
    "strided_cell": Program(
        "4x1xf32 1xf32",
        "4x1xf32",
        "%t = arith.negf %b : !b\n%r = tensor.insert_slice %t into %a[2, 0] [1, 1] [1, 2] : !b into !a",
        lambda a, b: [a[0], a[1], -b, a[3]],
    ),
}


def test_fusion(space):
    check_all(space, FUSIONS, "gfx942")


def test_partial_copies(space):
    check_all(space, COPIES, "gfx1100")


def test_a_partial_copy_in_a_kernel_that_calls(space):
    square = "tensor<3x3xf32>"
    body = f"""%a = bufferization.to_tensor %from restrict : memref<3x3xf32> to {square}
    %b = bufferization.to_tensor %to restrict writable : memref<3x3xf32> to {square}
    func.call @nothing() : () -> ()
    %r = {generic("ii->ii", "p", f"%a:{square}:f32", f"%b:{square}:f32", "linalg.yield %x : f32", square)}
    bufferization.materialize_in_destination %r in writable %to : ({square}, memref<3x3xf32>) -> ()"""
    source = kernel("%from: memref<3x3xf32>, %to: memref<3x3xf32>", body, beside="func.func @nothing() { return }")
    for kernels in loaded(space, source, "gfx942"):
        to = np.zeros((3, 3), np.float32)
        kernels.launch("main", np.ones((3, 3), np.float32), to)
        np.testing.assert_array_equal(to, np.eye(3))


def function_of(space, program, *arguments):
    (kernels,) = loaded(space, program.text("f"), "gfx942", "--pipeline", "linalg", *arguments)
    return lambda *given: kernels.call("f", *given)


@pytest.mark.parametrize(("maps", "kinds", "shape"), [("ij->i0", "pr", (2, 4096)), ("i->0", "r", (4096,))])
def test_a_sum_that_keeps_its_axis_is_made_in_f32(space, maps, kinds, shape):
    kept = (*shape[:-1], 1)
    arguments = " ".join("x".join([*map(str, sizes), "f16"]) for sizes in (shape, kept))
    body = generic(maps, kinds, "%a:!a:f16", "%b:!b:f16", ADD.replace("f32", "f16"))
    total = np.full(kept, 4, np.float16)
    function_of(space, Program(arguments, "", body, None))(np.ones(shape, np.float16), total)
    np.testing.assert_array_equal(total, np.full(kept, 4100))


@pytest.mark.parametrize("strides", [(1, 1), (0, 1), (69, 1)])
def test_an_affine_loop_over_an_argument_that_overlaps_itself(space, strides):
    kind = f"memref<3x70xi32, strided<{list(strides)}>>"
    source = f"""func.func @f(%a: {kind}) {{
      %one = arith.constant 1 : i32
      affine.for %i = 0 to 3 {{ affine.for %j = 0 to 70 {{
        %old = affine.load %a[%i, %j] : {kind}
        %new = arith.addi %old, %one : i32
        affine.store %new, %a[%i, %j] : {kind}
      }} }}
      return
    }}"""
    other = Program("4xf32", "4xf32", "%r = arith.negf %a : !a", None).text("so_that_there_is_a_kernel")
    (kernels,) = simulated(space, source + other, "gfx942", "--pipeline", "linalg")
    counts = np.zeros(210, np.int32)
    kernels.call("f", as_strided(counts, (3, 70), [4 * stride for stride in strides]))
    places = np.add.outer(np.arange(3) * strides[0], np.arange(70))
    np.testing.assert_array_equal(counts, np.bincount(places.ravel(), minlength=210))


def test_a_range_that_needs_every_bit_of_a_narrow_index(space):
    body = """%three = arith.constant 3 : index
    %low = memref.load %a[%c0] : !a
    %high = memref.load %a[%c1] : !a
    %step = memref.load %a[%c2] : !a
    scf.parallel (%j, %i) = (%c0, %low) to (%three, %high) step (%c1, %step) {
      %steps = arith.divsi %i, %step : index
      %place = arith.addi %steps, %c2 : index
      %value = arith.index_cast %i : index to i32
      memref.store %value, %b[%j, %place] : !b
    }"""
    function = function_of(space, Program("3xindex 3x4xi32", "", body, None), "--set", "index-bitwidth=32")
    out = np.zeros((3, 4), np.int32)
    function(np.array([-2, 2, 1]) * 10**9, out)
    assert out.tolist() == [[-2 * 10**9, -(10**9), 0, 10**9]] * 3


POOL = "max_pool2d %a {kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 1>, stride = array<i64: 1, 1>}"
LOWEST = np.finfo(np.float32).min


@pytest.mark.parametrize(
    ("op", "given", "result", "expected"),
    [
        ("reduce_max %a {axis = 0 : i32}", [-np.inf, -np.inf], "1xf32", [-np.inf]),
        ("reduce_min %a {axis = 0 : i32}", [np.inf, np.inf], "1xf32", [np.inf]),
        ("argmax %a {axis = 0 : i32}", [-np.inf, LOWEST], "i32", 1),
        (POOL, [[[[-np.inf]], [[-np.inf]]]], "1x1x1x1xf32", [[[[-np.inf]]]]),
    ],
    ids=["max", "min", "argmax", "pool"],
)
def test_tosa_finds_infinities(space, op, given, result, expected):
    given = np.array(given, np.float32)
    program = Program("x".join([*map(str, given.shape), "f32"]), result, f"%r = tosa.{op} : (!a) -> !r", None)
    assert function_of(space, program)(given).tolist() == expected
