"""Tensors in kernels, and attributions with a layout."""

import numpy as np
import pytest
from running import loaded
from support import kernel

import rocdl_build

CHIPS = "gfx942,gfx1100"
ROW, TENSOR = "memref<4xi32>", "tensor<4xi32>"


def add(name, left, right, into):
    return f"{name} = linalg.add ins({left}, {right} : {TENSOR}, {TENSOR}) outs({into} : {TENSOR}) -> {TENSOR}\n"


def doubled(into, mapping):
    return f"""%r = scf.forall (%i) in (4) shared_outs(%o = {into}) -> {TENSOR} {{
      %x = tensor.extract %a[%i] : {TENSOR}
      %y = arith.addi %x, %x : i32
      %one = tensor.from_elements %y : tensor<1xi32>
      scf.forall.in_parallel {{ tensor.parallel_insert_slice %one into %o[%i][1][1] : tensor<1xi32> into {TENSOR} }}
    }} {mapping}"""


ZEROS = f"%zeros = arith.constant dense<0> : {TENSOR}\n"
TARGET = f"%target = bufferization.to_tensor %out restrict writable : {ROW} to {TENSOR}\n"
# Each makes %r from %a, which it must not change, and has the factor between them.
PROGRAMS = {
    "outs_is_still_needed": (add("%twice", "%a", "%a", "%a") + add("%r", "%twice", "%a", "%twice"), 3),
    "outs_is_a_constant": (ZEROS + add("%twice", "%a", "%a", "%zeros") + add("%r", "%twice", "%a", "%zeros"), 3),
    "loop_on_the_input": (doubled("%a", ""), 2),
    "blocks_on_the_output": (TARGET + doubled("%target", "{mapping = [#gpu.block<x>]}"), 2),
}


def test_a_tensor_keeps_its_value(space):
    read = f"%a = bufferization.to_tensor %in restrict : {ROW} to {TENSOR}"
    write = f"bufferization.materialize_in_destination %r in writable %out : ({TENSOR}, {ROW}) -> ()"
    source = "".join(
        kernel(f"%in: {ROW}, %out: {ROW}", f"{read}\n{body}\n{write}", module=name, name=name)
        for name, (body, _) in PROGRAMS.items()
    )
    for kernels in loaded(space, source, CHIPS):
        for name, (_, factor) in PROGRAMS.items():
            given, out = np.arange(4, dtype=np.int32), np.zeros(4, np.int32)
            kernels.launch(name, given, out, grid=3 if "blocks" in name else 1, block=1)
            assert (given.tolist(), out.tolist()) == ([0, 1, 2, 3], [0, factor, 2 * factor, 3 * factor]), name


def test_blocks_that_would_each_update_the_whole_buffer_are_refused(space):
    def source(marks):
        body = f"""%a = bufferization.to_tensor %data {marks} : {ROW} to {TENSOR}
        {doubled("%a", "{mapping = [#gpu.block<x>]}").replace("extract %a", "extract %o")}
        bufferization.materialize_in_destination %r in writable %data : ({TENSOR}, {ROW}) -> ()"""
        return kernel(f"%data: {ROW}", body)

    said = space.compile(source("restrict"), "gfx942", status=1).err
    assert "k.mlir:5:14: error: this scf.forall writes only a copy of each block's own" in said
    for kernels in loaded(space, source("restrict writable"), CHIPS):
        kernels.launch("main", data := np.arange(4, dtype=np.int32), grid=3, block=1)
        assert data.tolist() == [0, 2, 4, 6]


def test_a_constant_tensor_serves_as_a_table(space):
    body = f"""%table = arith.constant dense<[2, 3, 5, 7]> : {TENSOR}
    %x = tensor.extract %table[%t] : {TENSOR}
    memref.store %x, %out[%t] : {ROW}"""
    for kernels in loaded(space, kernel(f"%out: {ROW}", body), CHIPS):
        kernels.launch("main", out := np.zeros(4, np.int32), block=4)
        assert out.tolist() == [2, 3, 5, 7]


PLAIN = "memref<4x4xi32>"
PADDED = "memref<4x4xi32, strided<[5, 1]>, #gpu.address_space<workgroup>>"
SHIFTED = "memref<4x4xi32, affine_map<(i, j) -> (i + j * 4 + 3)>, #gpu.address_space<private>>"
THROUGH_ATTRIBUTIONS = f"""gpu.module @kernels {{
gpu.func @main(%in: {PLAIN}, %out: {PLAIN}) workgroup(%tile: {PADDED}) private(%own: {SHIFTED}) kernel {{
  memref.copy %in, %tile : {PLAIN} to {PADDED}
  memref.copy %tile, %own : {PADDED} to {SHIFTED}
  memref.copy %own, %out : {SHIFTED} to {PLAIN}
  gpu.return
}}
}}"""
MATRIX = np.arange(16, dtype=np.int32).reshape(4, 4)


def test_an_attribution_has_room_for_its_layout(space):
    for kernels in loaded(space, THROUGH_ATTRIBUTIONS, CHIPS):
        kernels.launch("main", MATRIX, out := np.zeros_like(MATRIX), block=1)
        np.testing.assert_array_equal(out, MATRIX)


def test_without_buffer_layouts(space):
    space.without(["buffer-layouts"], "gfx942", THROUGH_ATTRIBUTIONS).build()
    with pytest.raises(rocdl_build.KernelFault, match="outside"):
        rocdl_build.load_kernels(space.out, "k").launch("main", MATRIX, np.zeros_like(MATRIX), block=1)


DIAGONAL = kernel(
    "%from: memref<2x2xf32>, %to: memref<2x2xf32>",
    """%old = bufferization.to_tensor %from restrict : memref<2x2xf32> to tensor<2x2xf32>
    %seven = arith.constant 7.0 : f32
    %new = linalg.generic {indexing_maps = [affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]} outs(%old : tensor<2x2xf32>) {
    ^bb0(%unread: f32):
      linalg.yield %seven : f32
    } -> tensor<2x2xf32>
    bufferization.materialize_in_destination %new in writable %to : (tensor<2x2xf32>, memref<2x2xf32>) -> ()""",
)


def test_without_unwritten_outputs(space):
    def result(dropped):
        space.without(dropped, "gfx942", DIAGONAL).build()
        to = np.zeros((2, 2), np.float32)
        kernels = rocdl_build.load_kernels(space.out, "k", checks=False)
        kernels.launch("main", np.array([[1, 2], [3, 4]], np.float32), to, grid=1, block=1)
        return to.tolist()

    assert result([]) == [[7, 2], [3, 7]] != result(["unwritten-outputs"])
