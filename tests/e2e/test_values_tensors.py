"""Tensors that MLIR's folding or bufferization would change, by their values in kernels and in the linalg pipeline."""

import re

import numpy as np
import pytest
from portable import generic
from running import loaded
from support import kernel

import rocdl_build

SQUARE, ROW, BUFFER = "tensor<4x4xi32>", "tensor<4xi32>", "memref<4x4xi32>"
ROW_VIEW = "memref<4xi32, strided<[1], offset: ?>>"
ARGUMENTS = f"%in: {BUFFER}, %out: {BUFFER}, %two: index"
START = f"""%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c4 = arith.constant 4 : index
%seven = arith.constant 7 : i32
%a = bufferization.to_tensor %in restrict : {BUFFER} to {SQUARE}
%empty = tensor.empty() : {SQUARE}
%empty_row = tensor.empty() : {ROW}
"""
NOTHING = "func.func private @nothing() { return }\n"
CALL = "func.call @nothing() : () -> ()\n"
GIVEN = np.arange(1, 17, dtype=np.int32).reshape(4, 4)
CORNER = np.outer(np.arange(4) < 2, np.arange(4) < 2)


def written(tensor, buffer="%out", kinds=f"{SQUARE}, {BUFFER}"):
    return f"\nbufferization.materialize_in_destination {tensor} in writable {buffer} : ({kinds}) -> ()\n"


def sevens(name, empty, kind):
    return f"{name} = linalg.fill ins(%seven : i32) outs({empty} : {kind}) -> {kind}\n"


def for_row(work, source="%i", buffer="%out"):
    """`work` makes %y of %x, a row of %a. That becomes row %i of the buffer."""
    return f"""%x = tensor.extract_slice %a[{source}, 0] [1, 4] [1, 1] : {SQUARE} to {ROW}
    {work}
    %view = memref.subview {buffer}[%i, 0] [1, 4] [1, 1] : {BUFFER} to {ROW_VIEW}
    {written("%y", "%view", f"{ROW}, {ROW_VIEW}")}"""


def squared(into):
    return f"%y = linalg.mul ins(%x, %x : {ROW}, {ROW}) outs({into} : {ROW}) -> {ROW}"


def masked(name, op, result):
    return f"{name} = vector.mask %mask {{ {op} }} : vector<4x4xi1> -> {result}\n"


def write(vector, tensor):
    return f"vector.transfer_write {vector}, {tensor}[%c0, %c0] : vector<4x4xi32>, {SQUARE}"


def read(tensor):
    return f"vector.transfer_read {tensor}[%c0, %c0], %seven : {SQUARE}, vector<4x4xi32>"


VECTORS = """%mask = vector.create_mask %two, %two : vector<4x4xi1>
%nines = arith.constant dense<9> : vector<4x4xi32>
%fives = arith.constant dense<5> : vector<4x4xi32>
%row = arith.constant dense<9> : vector<4xi32>
"""
SEVENS, BIAS = sevens("%sevens", "%empty", SQUARE), sevens("%bias", "%empty_row", ROW)
PRODUCT = for_row(f"%y = linalg.matvec ins(%a, %x : {SQUARE}, {ROW}) outs(%bias : {ROW}) -> {ROW}")
LOOPS = {
    "affine_for": "affine.for %i = 0 to 4",
    "affine_parallel": "affine.parallel (%i) = (0) to (4)",
    "scf_parallel": "scf.parallel (%i) = (%c0) to (%c4) step (%c1)",
}
UPDATE_IN_BODY = f"""%j = linalg.index 1 : index
%changed = tensor.insert %x into %bias[%j] : {ROW}
%y = tensor.extract %changed[%c1] : {ROW}
linalg.yield %y : i32"""

# Each has what %out must become.
PROGRAMS = {
    "one_row": (
        f"{VECTORS}%r = vector.transfer_write %row, %a[%c0, %c0] : vector<4xi32>, {SQUARE}" + written("%r"),
        [[9] * 4, *GIVEN[1:]],
    ),
    "mask_operand": (
        f"{VECTORS}%r = vector.transfer_write %nines, %a[%c0, %c0], %mask : vector<4x4xi32>, {SQUARE}" + written("%r"),
        np.where(CORNER, 9, GIVEN),
    ),
    "masked_copy": (
        f"{VECTORS}{SEVENS}%v = {read('%a')}\n" + masked("%r", write("%v", "%sevens"), SQUARE) + written("%r"),
        np.where(CORNER, GIVEN, 7),
    ),
    "masked_update": (
        VECTORS + masked("%r", write("%nines", "%a"), SQUARE) + written("%r"),
        np.where(CORNER, 9, GIVEN),
    ),
    "update_after_clearing": (
        f"""linalg.fill ins(%seven : i32) outs(%in : {BUFFER})
        %r = tensor.insert %seven into %a[%c0, %c0] : {SQUARE}"""
        + written("%r"),
        np.where(GIVEN == 1, 7, GIVEN),
    ),
    "masked_overwrite": (
        f"{VECTORS}%u = {write('%nines', '%a')}\n" + masked("%r", write("%fives", "%u"), SQUARE) + written("%r"),
        np.where(CORNER, 5, 9),
    ),
    "masked_read": (
        f"{VECTORS}%u = {write('%nines', '%a')}\n"
        + masked("%v", read("%u"), "vector<4x4xi32>")
        + f"%r = {write('%v', '%empty')}"
        + written("%r"),
        np.where(CORNER, 9, 7),
    ),
    **{f"bias_{name}": (f"{BIAS}{loop} {{ {PRODUCT} }}", 7 + GIVEN @ GIVEN.T) for name, loop in LOOPS.items()},
    **{f"empty_{name}": (f"{loop} {{ {for_row(squared('%empty_row'))} }}", GIVEN**2) for name, loop in LOOPS.items()},
    "part_of_empty": (
        LOOPS["scf_parallel"]
        + " {\n"
        + for_row(f"%part = tensor.extract_slice %empty[0, 0] [1, 4] [1, 1] : {SQUARE} to {ROW}\n" + squared("%part"))
        + "}",
        GIVEN**2,
    ),
    "update_in_a_body": (
        f"{BIAS}%r = "
        + generic("ij->ij", "pp", f"%a:{SQUARE}:i32", f"%empty:{SQUARE}:i32", UPDATE_IN_BODY, SQUARE)
        + written("%r"),
        np.where(np.arange(4) == 1, GIVEN, 7),
    ),
    "buffer_cleared": (f"linalg.fill ins(%seven : i32) outs(%in : {BUFFER})" + written("%a"), GIVEN),
    "shifted": (
        f"""%top = tensor.extract_slice %a[0, 0] [3, 4] [1, 1] : {SQUARE} to tensor<3x4xi32>
        %low = memref.subview %in[1, 0] [3, 4] [1, 1] : {BUFFER} to memref<3x4xi32, strided<[4, 1], offset: 4>>"""
        + written("%top", "%low", "tensor<3x4xi32>, memref<3x4xi32, strided<[4, 1], offset: 4>>")
        + f"memref.copy %in, %out : {BUFFER} to {BUFFER}",
        GIVEN[[0, 0, 1, 2]],
    ),
    "view_then_update": (
        f"""%u = linalg.mul ins(%a, %a : {SQUARE}, {SQUARE}) outs(%empty : {SQUARE}) -> {SQUARE}
        %view = bufferization.to_buffer %u read_only : {SQUARE} to {BUFFER}
        %r = tensor.insert %seven into %u[%c0, %c0] : {SQUARE}
        %x = tensor.extract %r[%c0, %two] : {SQUARE}
        memref.copy %view, %out : {BUFFER} to {BUFFER}
        memref.store %x, %out[%c1, %c0] : {BUFFER}""",
        np.where(GIVEN == 5, 9, GIVEN**2),
    ),
    "padded_with_a_stride": (
        f"""{SEVENS}%x = tensor.extract_slice %a[0, 0] [4, 1] [1, 1] : {SQUARE} to tensor<4x1xi32>
        %p = tensor.pad %x low[0, 1] high[0, 0] {{
          ^bb0(%i: index, %j: index): tensor.yield %seven : i32
        }} : tensor<4x1xi32> to tensor<4x2xi32>
        %r = tensor.insert_slice %p into %sevens[0, 0] [4, 2] [1, 2] : tensor<4x2xi32> into {SQUARE}"""
        + written("%r"),
        np.where(np.arange(4) == 2, GIVEN[:, :1], 7),
    ),
    "unsigned_copy": (
        f"""{SEVENS}%bytes = arith.constant dense<-56> : tensor<4x4xi8>
        %r = linalg.copy {{cast = #linalg.type_fn<cast_unsigned>}}
          ins(%bytes : tensor<4x4xi8>) outs(%sevens : {SQUARE}) -> {SQUARE}"""
        + written("%r"),
        np.full((4, 4), 200),
    ),
}
UNIT_SLICE = f"""%column = tensor.extract_slice %a[0, 0] [4, 1] [1, 1] : {SQUARE} to tensor<4x1xi32>
%x = tensor.from_elements %seven : tensor<1xi32>
%u = tensor.insert_slice %x into %column[2, 0] [1, 1] [1, 2] : tensor<1xi32> into tensor<4x1xi32>
%r = tensor.insert_slice %u into %a[0, 0] [4, 1] [1, 1] : tensor<4x1xi32> into {SQUARE}""" + written("%r")
PROGRAMS["unit_slice"] = (UNIT_SLICE, np.where(GIVEN == 9, 7, GIVEN))


def in_kernel(name, body):
    return kernel(ARGUMENTS, START + body, beside=NOTHING, module=name, name=name)


def in_function(name, body):
    return f"func.func @{name}({ARGUMENTS}) {{\n{body}\nreturn\n}}\n"


def in_launch(body, threads=1):
    return f"""%one = arith.constant 1 : index
    %threads = arith.constant {threads} : index
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
        threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %one, %sz = %one) {{
      {body}
      gpu.terminator
    }}"""


def result_of(run, name, **sizes):
    run(name, GIVEN.copy(), out := np.zeros_like(GIVEN), 2, **sizes)
    return out


def check_programs(run):
    for name, (_, expected) in PROGRAMS.items():
        np.testing.assert_array_equal(result_of(run, name), expected, name)


@pytest.mark.parametrize("call", ["", CALL], ids=["alone", "with-a-call"])
def test_in_kernels(space, call):
    source = "".join(in_kernel(name, call + body) for name, (body, _) in PROGRAMS.items())
    for kernels in loaded(space, source, "gfx942"):
        check_programs(kernels.launch)


@pytest.mark.parametrize("placed", [str, in_launch], ids=["on-the-host", "in-a-launch"])
def test_in_the_linalg_pipeline(space, placed):
    source = "".join(in_function(name, placed(START + body)) for name, (body, _) in PROGRAMS.items())
    for kernels in loaded(space, source, "gfx1100", "--pipeline", "linalg"):
        check_programs(kernels.call)


def test_the_threads_of_a_launch_do_not_share_an_empty_tensor(space):
    body = START + in_launch(for_row(squared("%empty_row")).replace("%i,", "%tx,"), threads=4)
    for kernels in loaded(space, in_function("f", body), "gfx942", "--pipeline", "linalg"):
        np.testing.assert_array_equal(result_of(kernels.call, "f"), GIVEN**2)


def test_on_the_host_of_the_default_pipeline_nothing_more_is_read(space):
    source = in_function("f", START + PROGRAMS["bias_affine_for"][0] + "\n" + in_launch(""))
    for kernels in loaded(space, source, "gfx942"):
        np.testing.assert_array_equal(result_of(kernels.call, "f"), PROGRAMS["bias_affine_for"][1])
    # Such a read could be of device memory.
    view = f"%view = bufferization.to_buffer %a read_only : {SQUARE} to {BUFFER}\n"
    source = in_function("f", START + view + in_launch(f"memref.store %seven, %out[%c0, %c0] : {BUFFER}"))
    space.project(["gfx942"], k=source).build()
    assert "memref.load" not in next(space.out.rglob("01-prepare.mlir")).read_text()


OWN_ROW = for_row(squared("%empty_row"), buffer="%in").replace("%i,", "%t,")
TILE = f"%tile = tensor.extract_slice %a[0, 0] [4, 4] [1, 1] : {SQUARE} to {SQUARE}\n"
# Each squares row %t of %in.
ROW_UPDATES = {
    "into_an_empty": OWN_ROW,
    "in_place": OWN_ROW.replace("outs(%empty_row", "outs(%x"),
    "guarded": f"%inside = arith.cmpi ult, %t, %c4 : index\nscf.if %inside {{ {OWN_ROW} }}",
    "of_a_tile": TILE + OWN_ROW.replace("%a[", "%tile["),
    "cleared_first": f"""{TILE}%x = tensor.extract_slice %tile[%t, 0] [1, 4] [1, 1] : {SQUARE} to {ROW}
    %view = memref.subview %in[%t, 0] [1, 4] [1, 1] : {BUFFER} to {ROW_VIEW}
    linalg.fill ins(%seven : i32) outs(%view : {ROW_VIEW})
    {squared("%empty_row")}
    {written("%y", "%view", f"{ROW}, {ROW_VIEW}")}""",
}


@pytest.mark.parametrize("mark", ["restrict", "restrict writable"])
def test_each_block_updates_its_own_row(space, mark):
    """The simulator would report a read of another block's row."""
    source = "".join(in_kernel(*each) for each in ROW_UPDATES.items()).replace("restrict", mark)
    assert "warning" not in space.project(["gfx942"], k=source.replace("gpu.thread_id", "gpu.block_id")).build().err
    kernels = rocdl_build.load_kernels(space.out, "k")
    for name in ROW_UPDATES:
        kernels.launch(name, given := GIVEN.copy(), np.zeros_like(GIVEN), 2, grid=4, block=1)
        np.testing.assert_array_equal(given, GIVEN**2, name)


def test_a_row_that_is_too_long_to_copy_is_updated_in_place(space):
    source = in_kernel("f", ROW_UPDATES["in_place"]).replace("restrict", "restrict writable")
    source = source.replace("4xi32", "100000xi32").replace("[1, 4]", "[1, 100000]")
    space.project(["gfx942"], k=source).build()
    assert space.manifest()["kernels"]["k"]["targets"]["gfx942"]["modules"]["f"]["kernels"][0]["scratch"] == 0


def test_each_trip_materializes_in_its_part_of_a_tensor(space):
    body = f"""%target = bufferization.to_tensor %out restrict writable : {BUFFER} to {SQUARE}
    {BIAS}{LOOPS["affine_for"]} {{
      %part = tensor.extract_slice %target[%i, 0] [1, 4] [1, 1] : {SQUARE} to {ROW}
      %r = bufferization.materialize_in_destination %bias in %part : ({ROW}, {ROW}) -> {ROW}
    }}"""
    for kernels in loaded(space, in_kernel("f", body), "gfx942"):
        np.testing.assert_array_equal(result_of(kernels.launch, "f"), np.full((4, 4), 7))


def test_a_part_of_dynamic_size_needs_no_buffer_of_its_own(space):
    def clearing(tensor):
        return f"""{LOOPS["affine_for"]} {{
          %part = tensor.extract_slice {tensor}[%i, 0] [1, %two] [1, 1] : {SQUARE} to tensor<?xi32>
          {sevens("%full", "%part", "tensor<?xi32>")}
          %view = memref.subview %out[%i, 0] [1, %two] [1, 1] : {BUFFER} to {view}
          {written("%full", "%view", f"tensor<?xi32>, {view}")}
        }}"""

    view = "memref<?xi32, strided<[1], offset: ?>>"
    target = f"%target = bufferization.to_tensor %out restrict writable : {BUFFER} to {SQUARE}\n"
    for kernels in loaded(space, in_kernel("f", clearing("%empty")), "gfx942"):
        assert result_of(kernels.launch, "f").tolist() == [[7, 7, 0, 0]] * 4
    said = space.compile(in_kernel("f", target + clearing("%target")), "gfx942", status=1).err
    assert "k.mlir:11:11: error: the buffer is written while this tensor is in use" in said


LDS = "memref<4xi32, #gpu.address_space<workgroup>>"
FROM_LDS = f"""%lds = memref.alloc() : {LDS}
%old = memref.load %in[%c0, %tx] : {BUFFER}
memref.store %old, %lds[%tx] : {LDS}
gpu.barrier
%shared = bufferization.to_tensor %lds restrict : {LDS} to {ROW}
%own = bufferization.alloc_tensor() copy(%shared) : {ROW}
%y = tensor.insert %seven into %own[%tx] : {ROW}
%view = memref.subview %out[%tx, 0] [1, 4] [1, 1] : {BUFFER} to {ROW_VIEW}
{written("%y", "%view", f"{ROW}, {ROW_VIEW}")}"""


@pytest.mark.parametrize("pipeline", ["rocdl", "linalg"])
def test_a_copy_of_a_tensor_in_lds_is_private_or_refused(space, pipeline):
    source = in_function("f", in_launch(START + FROM_LDS, threads=4))
    for kernels in loaded(space, source, "gfx942", "--pipeline", pipeline):
        np.testing.assert_array_equal(result_of(kernels.call, "f"), np.where(np.eye(4), 7, GIVEN[0]))
    said = space.compile(source.replace("into %own", "into %shared"), "gfx942", "--pipeline", pipeline, status=1).err
    assert ":19:6: error: this needs a copy of a tensor in workgroup memory" in said


def test_a_tensor_that_would_change_with_its_buffer_is_refused(space):
    def reversing(tensor):
        turn = for_row(squared("%empty_row"), "%j", "%in").replace("%a[", f"{tensor}[")
        return f"affine.for %i = 0 to 4 {{\n%j = affine.apply affine_map<(i) -> (3 - i)>(%i)\n{turn}}}"

    said = space.project(k=in_kernel("f", reversing("%a"))).build(status=1).err
    assert "k.mlir:8:6: error: the buffer is written while this tensor is in use" in said
    kept = f"%kept = bufferization.alloc_tensor() copy(%a) : {SQUARE}\n"
    assert "warning" not in space.project(["gfx942"], k=in_kernel("f", kept + reversing("%kept"))).build().err
    rocdl_build.load_kernels(space.out, "k").launch("f", given := GIVEN.copy(), np.zeros_like(GIVEN), 2)
    np.testing.assert_array_equal(given, GIVEN[::-1] ** 2)


def doubling(loop, end, kept=""):
    return f"""%z = {loop} iter_args(%x = %a) -> {SQUARE} {{
      %y = linalg.add ins(%x, %x : {SQUARE}, {SQUARE}) outs(%empty : {SQUARE}) -> {SQUARE}
      {kept and f"{kept} = bufferization.materialize_in_destination %y in %x : ({SQUARE}, {SQUARE}) -> {SQUARE}"}
      {end} {kept or "%y"} : {SQUARE}
    }} {written("%z")}"""


def test_a_tensor_that_cannot_be_given_a_buffer_is_refused_with_a_way_out(space):
    loop, calling = "scf.for %i = %c0 to %two step %c1", f"%y = func.call @made() : () -> {SQUARE}" + written("%y")
    made = f"func.func @made() -> {SQUARE} {{ %y = arith.constant dense<7> : {SQUARE} return %y : {SQUARE} }}"
    sources = {
        "call": (kernel(ARGUMENTS, calling, beside=made), "4:6: error: a helper of a kernel cannot take or return"),
        "host": (in_function("f", START + in_launch(written("%a"))), "11:5: error: a kernel cannot take a tensor"),
        "jump": (
            in_kernel("f", f"cf.br ^on(%a : {SQUARE})\n^on(%y: {SQUARE}):" + written("%y")),
            "11:1: error: .* use scf.for",
        ),
        "elementwise": (
            in_kernel("f", f"%y = arith.muli %a, %a : {SQUARE}" + written("%y")),
            "11:6: error: arith.muli cannot",
        ),
        "affine": (in_kernel("f", doubling("affine.for %i = 0 to 3", "affine.yield")), "11:6: error: .* use scf.for"),
        "new": (
            in_kernel("f", doubling(loop, "scf.yield")),
            "14:7: error: .* bufferization.materialize_in_destination",
        ),
    }
    said = space.project(["gfx942"], **{name: source for name, (source, _) in sources.items()}).build(status=1).err
    for name, (_, words) in sources.items():
        assert re.search(f"{name}.mlir:{words}", said), said
    for kernels in loaded(space, in_kernel("f", doubling(loop, "scf.yield", "%kept")), "gfx942"):
        np.testing.assert_array_equal(result_of(kernels.launch, "f"), 4 * GIVEN)


def is_right_without(space, step, name):
    body, expected = PROGRAMS[name]
    space.without([step], "gfx942", in_kernel(name, body)).build()
    return np.array_equal(result_of(rocdl_build.load_kernels(space.out, "k", checks=False).launch, name), expected)


def test_without_tensor_writes(space):
    assert not is_right_without(space, "tensor-writes", "one_row")


def test_without_lasting_tensors(space):
    assert not is_right_without(space, "lasting-tensors", "bias_affine_for")


def test_without_unit_slices(space):
    assert "crashed" in space.without(["unit-slices"], "gfx942", in_kernel("f", UNIT_SLICE)).build(status=1).err
