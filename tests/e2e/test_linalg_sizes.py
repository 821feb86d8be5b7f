"""Pads, choices, tosa ops and tiles whose sizes MLIR would get wrong, and state in globals, by their values."""

import numpy as np
import pytest
from portable import Program, check_all
from running import loaded
from support import kernel

import rocdl_build

# Mirrors the first two elements after the first. Anywhere else the body would read outside %a.
MIRROR = """%r = tensor.pad %a low[LOW] high[0] { ^bb0(%i: index):
  %j = arith.subi %c2, %i : index
  %x = tensor.extract %a[%j] : !a
  tensor.yield %x : f32 } : !a to !r"""
WRAP = """%r = tensor.pad %a low[0, 0] high[0, %c2] { ^bb0(%i: index, %j: index):
  %n = tensor.dim %a, %c1 : !a
  %k = arith.subi %j, %n : index
  %x = tensor.extract %a[%i, %k] : !a
  tensor.yield %x : f32 } : !a to !r"""
CHOICE = """%n = tensor.dim %a, %c0 : !a
%first = arith.cmpi ugt, %n, %c2 : index
%t = arith.select %first, %a, %b : !a
%r = arith.negf %t : !r"""
ROWS = '%rows = "tosa.const"() {values = dense<[[3], [1]]> : tensor<2x1xi32>} : () -> tensor<2x1xi32>\n'


def mirrored(a):
    return np.pad(a, (2, 0), "reflect")


def scattered(a, b):
    a[[0, 1], [3, 1]] = b[:, 0]
    return a


SIZES = {
    "mirror": Program("5xf32", "7xf32", MIRROR.replace("LOW", "2"), mirrored),
    "dynamic_mirror": Program("?5xf32", "?7xf32", MIRROR.replace("LOW", "%c2"), mirrored),
    "wrap": Program("3x?4xf32", "3x?6xf32", WRAP, lambda a: np.pad(a, [(0, 0), (0, 2)], "wrap")),
    "first_of_two": Program("?5xf32 ?3xf32", "?5xf32", CHOICE, lambda a, b: -a),
    "second_of_two": Program("?2xf32 ?5xf32", "?5xf32", CHOICE, lambda a, b: -b),
    "gather": Program(
        "?2x5x?4xf32",
        "?2x1x?4xf32",
        ROWS + "%r = tosa.gather %a, %rows : (!a, tensor<2x1xi32>) -> !r",
        lambda a: a[[0, 1], [3, 1]][:, None],
    ),
    "scatter": Program(
        "?2x5x4xf32 2x1x?4xf32",
        "?2x5x4xf32",
        ROWS + "%r = tosa.scatter %a, %rows, %b : (!a, tensor<2x1xi32>, !b) -> !r",
        scattered,
    ),
    "learnt_size": Program(
        "?5xf32",
        "?1xf32",
        "%t = tosa.reduce_sum %a {axis = 0 : i32} : (!a) -> !r\n%r = arith.addf %t, %t : !r",
        lambda a: [2 * a.sum()],
    ),
    "reverse": Program("?2x?3xf32", "2x3xf32", "%r = tosa.reverse %a {axis = 1 : i32} : (!a) -> !r", np.fliplr),
    "fft": Program(
        "2x?2x4xf32 ?2x2x4xf32",
        "?2x?2x?4xf32 ?2x?2x?4xf32",
        "%r, %s = tosa.fft2d %a, %b {inverse = false} : (!a, !b) -> (!r, !s)",
        lambda a, b: (np.fft.fft2(a + 1j * b).real, np.fft.fft2(a + 1j * b).imag),
        tolerance=1e-4,
    ),
}


def test_sizes(space):
    check_all(space, SIZES, "gfx942")


@pytest.mark.parametrize(("low", "size"), [("-1", "6"), ("%less", "?6")])
def test_a_negative_pad_is_refused(space, low, size):
    body = f"""%less = arith.constant -1 : index %zero = arith.constant 0.0 : f32
    %r = tensor.pad %a low[{low}] high[1] {{ ^bb0(%i: index): tensor.yield %zero : f32 }} : !a to !r"""
    source = Program("6xf32", f"{size}xf32", body, None).text("f")
    said = space.compile(source, "gfx942", "--pipeline", "linalg", status=1).err
    assert "k.mlir:6:10: error: a pad cannot be negative" in said


def test_without_pad_bodies(space):
    body = f"""%c2 = arith.constant 2 : index
    %a = bufferization.to_tensor %in restrict : memref<5xf32> to !a
    {MIRROR.replace("LOW", "2")}
    bufferization.materialize_in_destination %r in writable %out : (!r, memref<7xf32>) -> ()"""
    source = "!a = tensor<5xf32>\n!r = tensor<7xf32>\n" + kernel("%in: memref<5xf32>, %out: memref<7xf32>", body)
    given, out = np.arange(5, dtype=np.float32), np.zeros(7, np.float32)
    space.without([], "gfx942", source).build()
    rocdl_build.load_kernels(space.out, "k").launch("main", given, out)
    np.testing.assert_array_equal(out, mirrored(given))
    space.without(["pad-bodies"], "gfx942", source).build()
    with pytest.raises(rocdl_build.KernelFault, match="read outside argument 0"):
        rocdl_build.load_kernels(space.out, "k").launch("main", given, out)


STATE = "ml_program.global private mutable @state(dense<1.0> : tensor<4xf32>) : tensor<4xf32>\n"
LOAD, STORE = "ml_program.global_load @state : !a\n", "ml_program.global_store @state = {} : !a\n"
GLOBALS = {
    "old_value": Program("4xf32", "4xf32", f"%old = {LOAD}{STORE.format('%a')}%r = arith.subf %a, %old : !a", lambda a: a - 1),
    "both_values": Program(
        "4xf32",
        "4xf32 4xf32",
        f"%r = {LOAD}%new = arith.addf %r, %r : !a\n{STORE.format('%new')}%s = {LOAD}",
        lambda a: (np.ones(4), np.full(4, 2)),
    ),
    "stored_after_an_update": Program(
        "4xf32",
        "4xf32 4xf32",
        f"""%t = arith.negf %a : !a
        %nine = arith.constant 9.0 : f32
        %r = tensor.insert %nine into %t[%c0] : !a
        {STORE.format("%t")}%s = {LOAD}""",
        lambda a: ([9, *-a[1:]], -a),
    ),
}  # fmt: skip


def test_a_tensor_from_a_global_keeps_its_value(space):
    source = "".join((STATE + program.text(name)).replace("@state", f"@{name}_state") for name, program in GLOBALS.items())  # fmt: skip
    for kernels in loaded(space, source, "gfx942", "--pipeline", "linalg"):
        for name, program in GLOBALS.items():
            program.check(kernels, name)


def test_a_global_can_be_a_resource_but_not_in_another_module(space):
    program = Program("4xf32", "4xf32", f"%t = {LOAD}%r = arith.addf %a, %t : !a", lambda a: a + np.arange(1, 5))
    blob = "0x04000000" + np.arange(1, 5, dtype=np.float32).tobytes().hex()
    resources = f'{{-# dialect_resources: {{ builtin: {{ first: "{blob}" }} }} #-}}'
    source = STATE.replace("dense<1.0>", "dense_resource<first>") + program.text("f") + resources
    for kernels in loaded(space, source, "gfx942", "--pipeline", "linalg"):
        program.check(kernels, "f")
    source = f"module @inner {{ {STATE.replace('private', 'public')} }}" + program.text("f").replace("@state", "@inner::@state")  # fmt: skip
    assert "must be in the module of" in space.compile(source, "gfx942", "--pipeline", "linalg", status=1).err


def test_without_program_globals(space):
    source = f"""!a = tensor<4xf32>
    {STATE}func.func @f(%in: memref<4xf32>) -> f32 {{
      %c0 = arith.constant 0 : index
      %new = bufferization.to_tensor %in restrict : memref<4xf32> to !a
      %old = {LOAD}{STORE.format("%new")}
      %first = tensor.extract %old[%c0] : !a
      return %first : f32
    }}\n{kernel("", "")}"""
    for dropped, value in ([], 1), (["program-globals"], 5):
        space.without(dropped, "gfx942", source).build()
        assert rocdl_build.load_kernels(space.out, "k").call("f", np.full(4, 5, np.float32)) == value


FUSED = """module attributes {transform.with_named_sequence} {
transform.named_sequence @__transform_main(%root: !op) {
  %product = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
  %sum = transform.structured.match ops{["linalg.add"]} in %root : (!op) -> !op
  %tile, %blocks = transform.structured.tile_using_forall %sum tile_sizes [ROWS, 4]
    (mapping = [#gpu.block<y>, #gpu.block<x>]) : (!op) -> (!op, !op)
  transform.structured.fuse_into_containing_op %product into %blocks : (!op, !op) -> (!op, !op)
  transform.structured.tile_using_forall %tile num_threads [2, 4]
    (mapping = [#gpu.thread<y>, #gpu.thread<x>]) : (!op) -> (!op, !op)
  transform.yield
} }"""


@pytest.mark.parametrize(("rows", "is_too_large"), [(4, False), (8192, True)])
def test_a_fused_tile_at_an_edge(space, rows, is_too_large):
    body = """%t = linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c) -> !c
    %r = linalg.add ins(%t, %c : !c, !c) outs(%c : !c) -> !c"""
    program = Program("?10x5xf32 5x7xf32 ?10x7xf32", "?10x7xf32", body, lambda a, b, c: a @ b + 2 * c)
    source = "!op = !transform.any_op\n" + program.text("f") + FUSED.replace("ROWS", str(rows))
    assert ("stays on the CPU" in space.compile(source, "gfx942", "--pipeline", "linalg").err) == is_too_large
    program.check(rocdl_build.load_kernels(space.out, "k"), "f")


def test_a_source_with_only_a_kernel_gets_no_warning(space):
    assert "warning" not in space.compile(kernel("", ""), "gfx942", "--pipeline", "linalg").err
