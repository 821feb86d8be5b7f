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
        "%u = tensor.insert_slice %b into %a[0, 0] [1, 1] [1, %c2] : !b into !a\n"
        "%t = arith.negf %b : !b\n%r = tensor.insert_slice %t into %u[2, 0] [1, 1] [1, 2] : !b into !a",
        lambda a, b: [b, a[1], -b, a[3]],
    ),
}


SEVENS = """%seven = arith.constant 7.0 : f32
%blank = tensor.empty() : !r
%sevens = linalg.fill ins(%seven : f32) outs(%blank : !r) -> !r
"""
# They share a module with calls.
COPIES |= {
    "strided_pad": Program(
        "2xf32",
        "9xf32",
        SEVENS
        + """%padded = tensor.pad %a low[1] high[1] { ^bb0(%i: index): tensor.yield %seven : f32 } : !a to tensor<4xf32>
        %r = tensor.insert_slice %padded into %sevens[1] [4] [2] : tensor<4xf32> into !r""",
        lambda a: [7, 7, 7, a[0], 7, a[1], 7, 7, 7],
    ),
    "unsigned_copy": Program(
        "9xi8",
        "9xf32",
        SEVENS + "%r = linalg.copy {cast = #linalg.type_fn<cast_unsigned>} ins(%a : !a) outs(%sevens : !r) -> !r",
        lambda a: a % 256,
    ),
    "size_of_a_part": Program(
        "?3xf32 ?2x?3xf32",
        "?2x?3xi32",
        "%t = " + generic("i->0i", "p", "%a:!a:f32", "%b:!b:f32", ADD, "!b") + "\n%r = arith.fptosi %t : !b to !r",
        lambda a, b: [a + b[0], b[1]],
    ),
}


def splat(name, value, kind):
    return f'{name} = "tosa.const"() {{values = dense<{value}> : {kind}}} : () -> {kind}\n'


FOLDS = {
    "from_true": Program(
        "4xf32", "4xf32", splat("%k", "true", "tensor<4xi1>") + "%r = tosa.cast %k : (tensor<4xi1>) -> !r", np.ones_like
    ),
    "unsigned": Program(
        "4xf32",
        "4xf32",
        splat("%k", 200, "tensor<4xui8>") + "%r = tosa.cast %k : (tensor<4xui8>) -> !r",
        lambda a: [200] * 4,
    ),
    "to_true": Program("4xf32", "4xi1", splat("%k", 0.5, "!a") + "%r = tosa.cast %k : (!a) -> !r", np.ones_like),
    "wide_product": Program(
        "1xi8",
        "1xi32",
        splat("%p", 100, "!a")
        + splat("%q", -3, "!a")
        + splat("%k", 0, "!a")
        + "%r = tosa.mul %p, %q, %k : (!a, !a, !a) -> !r",
        lambda a: [-300],
    ),
    "negated": Program("4xf32", "4xf32", "%r = arith.negf %a : !a", np.negative),
}

ROW = "tensor<4xf32>"
SQUARES = f"""%own = bufferization.to_tensor %a restrict : !a to {ROW}
%blank = tensor.empty() : {ROW}
%t = linalg.mul ins(%own, %own : {ROW}, {ROW}) outs(%blank : {ROW}) -> {ROW}
"""


def written(tensor, buffer, flags=""):
    return f"bufferization.materialize_in_destination {tensor} in {flags} writable {buffer} : ({ROW}, !a) -> ()\n"


BUFFERS = {
    "read_before_written": Program(
        "4xf32 4xf32 4xf32",
        "",
        SQUARES + "memref.copy %b, %c : !b to !c\n" + written("%t", "%b", "restrict"),
        lambda a, b, c: b,
    ),
    "never_written": Program(
        "4xf32 4xf32",
        "",
        SQUARES
        + f"""%first = memref.load %a[%c0] : !a
        %is_nan = arith.cmpf uno, %first, %first : f32
        scf.if %is_nan {{ {written("%t", "%b", "restrict")} }}""",
        lambda a, b: b,
    ),
    "shared_start": Program(
        "4xf32 4xf32 4xf32",
        "",
        SQUARES
        + f"%u = {generic('i->i', 'p', f'%own:{ROW}:f32', f'%t:{ROW}:f32', ADD, ROW)}\n"
        + f"%v = {generic('i->i', 'p', f'%own:{ROW}:f32', f'%t:{ROW}:f32', ADD.replace('addf', 'subf'), ROW)}\n"
        + written("%u", "%b", "restrict")
        + written("%v", "%c", "restrict"),
        lambda a, b, c: a - a * a,
    ),
    "updated_after_written": Program(
        "4xf32 4xf32 4xf32",
        "",
        SQUARES
        + written("%t", "%c", "restrict")
        + f"%u = {generic('i->i', 'p', f'%own:{ROW}:f32', f'%t:{ROW}:f32', ADD, ROW)}\n"
        + written("%u", "%b"),
        lambda a, b, c: a * a,
    ),
    "computed_in_place": Program(
        "4xf32 4xf32", "", SQUARES + written("%t", "%b", "restrict"), lambda a, b: a * a, kernels=1
    ),
    "accumulated_again": Program(
        "4xf32 4xf32 4xf32",
        "",
        SQUARES
        + f"%start = bufferization.to_tensor %c restrict writable : !c to {ROW}\n"
        + f"%u = {generic('i->i', 'p', f'%t:{ROW}:f32', f'%start:{ROW}:f32', ADD, ROW)}\n"
        + written("%u", "%c")
        + f"%v = {generic('i->i', 'p', f'%t:{ROW}:f32', f'%u:{ROW}:f32', ADD, ROW)}\n"
        + written("%v", "%b", "restrict"),
        lambda a, b, c: c + a * a,
    ),
    "shift": Program(
        "200xf32",
        "",
        """%old = bufferization.to_tensor %a restrict : !a to tensor<200xf32>
        %rest = tensor.extract_slice %old[1] [199] [1] : tensor<200xf32> to tensor<199xf32>
        %front = memref.subview %a[0] [199] [1] : !a to memref<199xf32, strided<[1]>>
        bufferization.materialize_in_destination %rest in writable %front
          : (tensor<199xf32>, memref<199xf32, strided<[1]>>) -> ()""",
        lambda a: [*a[1:], a[-1]],
    ),
    "swap": Program(
        "4xf32 4xf32",
        "",
        f"%x = bufferization.to_tensor %a restrict : !a to {ROW}\n%y = bufferization.to_tensor %b restrict : !b to {ROW}\n"
        + written("%y", "%a")
        + written("%x", "%b"),
        lambda a, b: a,
    ),
    "view_then_insert": Program(
        "4xf32 4xf32 4xf32",
        "",
        SQUARES
        + f"""%view = bufferization.to_buffer %t read_only : {ROW} to !a
        %nine = arith.constant 99.0 : f32
        %u = tensor.insert %nine into %t[%c0] : {ROW}
        memref.copy %view, %c : !a to !c
        """
        + written("%u", "%b"),
        lambda a, b, c: a * a,
    ),
    "update_of_an_unused_result": Program(
        "4xf32 4xf32 4xf32",
        "",
        SQUARES
        + "%u, %unused = "
        + generic(
            "i->i,i",
            "p",
            f"%t:{ROW}:f32",
            f"%blank:{ROW}:f32 %own:{ROW}:f32",
            "%i = linalg.index 0 : index\n%w = memref.atomic_rmw addf %p, %c[%i] : (f32, !c) -> f32\nlinalg.yield %x, %w : f32, f32",
            f"{ROW}, {ROW}",
        )
        + "\n"
        + written("%u", "%b"),
        lambda a, b, c: c + a,
    ),
    "loaded_alias": Program(
        "200xf32 200xf32",
        "",
        """%box = memref.alloca() : memref<!a>
        memref.store %a, %box[] : memref<!a>
        %same = memref.load %box[] : memref<!a>
        linalg.add ins(%a, %a : !a, !a) outs(%a : !a)
        """
        + generic("i,(199 - i)->i", "p", "%a:!a:f32 %same:!a:f32", "%b:!b:f32", ADD.replace("%o", "%y")),
        lambda a, b: 2 * (a + a[::-1]),
    ),
    "scaled_condition": Program(
        "70xf32",
        "",
        """%n = memref.dim %a, %c0 : !a
        affine.for %i = 0 to 70 { affine.if affine_set<(i)[n] : (i mod n - 3 >= 0)>(%i)[%n] {
          %x = affine.load %a[%i] : !a
          %y = arith.negf %x : f32
          affine.store %y, %a[%i] : !a
        } }""",
        lambda a: [*a[:3], *-a[3:]],
    ),
}


def test_tosa_on_constants(space):
    check_all(space, FOLDS, "gfx942")


def test_tensors_beside_their_buffers(space):
    check_all(space, BUFFERS, "gfx942")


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


def test_tosa_cannot_ignore_nans_in_a_search_for_a_place(space):
    program = Program("4xf32", "i32", "%r = tosa.argmax %a {axis = 0 : i32, nan_mode = IGNORE} : (!a) -> !r", None)
    said = space.project(more='pipeline = "linalg"', k=program.text("f")).build(status=1).err
    assert "k.mlir:5:6: error: MLIR lowers tosa.argmax wrongly with nan_mode = IGNORE" in said


def test_a_write_to_a_tensor_that_nothing_reads_is_refused(space):
    body = f"""%out = bufferization.to_tensor %b restrict writable : !b to {ROW}
    %lost = bufferization.materialize_in_destination %t in %out : ({ROW}, {ROW}) -> {ROW}"""
    source = Program("4xf32 4xf32", "", SQUARES + body, None).text("f")
    said = space.project(more='pipeline = "linalg"', k=source).build(status=1).err
    assert "k.mlir:9:13: error: nothing uses this result" in said
