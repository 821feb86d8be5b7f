"""Tensors that pass through switches, jumps and nested bodies, by their values."""

import numpy as np
import pytest
from portable import Program, check_all, generic
from support import kernel

import rocdl_build

START = """%nine = arith.constant 9.0 : f32
%n = tensor.dim %a, %c0 : !a
%is_long = arith.cmpi ugt, %n, %c2 : index
%t = arith.negf %a : !a
%u = arith.addf %a, %a : !a
"""
SWITCH = """%chosen = scf.index_switch %n -> !a
case 3 { scf.yield %u : !a }
case 4 { scf.yield %t : !a }
default { scf.yield %a : !a }
"""
JOIN = "cf.cond_br %is_long, ^join(%t : !a), ^join(%u : !a)\n^join(%chosen: !a):\ncf.br ^on\n^on:\n"
TABLE = """%case = arith.index_cast %n : index to i32
cf.switch %case : i32, [default: ^join(%u : !a), 4: ^four]
^four:
cf.br ^join(%t : !a)
^join(%chosen: !a):
"""
# Three trips, each of which sets an element in a branch.
LOOP = """cf.br ^head(%c0, %t : index, !a)
^head(%i: index, %chosen: !a):
%more = arith.cmpi ule, %i, %c2 : index
cf.cond_br %more, ^trip, ^on
^trip:
%next = scf.if %is_long -> !a { %set = tensor.insert %nine into %chosen[%i] : !a scf.yield %set : !a } else { scf.yield %chosen : !a }
%j = arith.addi %i, %c1 : index
cf.br ^head(%j, %next : index, !a)
^on:
"""


def updating(choice, updated, kept, reference):
    body = f"{START}{choice}%r = tensor.insert %nine into {updated}[%c0] : !a\n%s = tensor.cast {kept} : !a to !a"
    return Program("?4xf32", "?4xf32 ?4xf32", body, reference)


def both(a):
    return [9, *-a[1:]], -a


WINDOWS = """%r = tensor.generate { ^bb0(%i: index):
  %window = tensor.generate { ^bb0(%k: index):
    %at = arith.addi %i, %k : index
    %x = tensor.extract %a[%at] : !a
    tensor.yield %x : f32 } : tensor<3xf32>
  %y = tensor.extract %window[%c1] : tensor<3xf32>
  tensor.yield %y : f32 } : !r"""
PROGRAMS = {
    "switch_updated": updating(SWITCH, "%chosen", "%t", both),
    "switch_kept": updating(SWITCH, "%t", "%chosen", both),
    "join_updated": updating(JOIN, "%chosen", "%t", both),
    "join_kept": updating(JOIN, "%t", "%chosen", both),
    "join_both": updating(JOIN, "%chosen", "%chosen", both),
    "jump_table": updating(TABLE, "%t", "%chosen", both),
    "loop": updating(LOOP, "%t", "%chosen", lambda a: ([9, *-a[1:]], [9, 9, 9, -a[3]])),
    "windows": Program("9xf32", "7xf32", WINDOWS, lambda a: a[1:8]),
}


def test_values(space):
    check_all(space, PROGRAMS, "gfx942")


def first_after_an_update(space, dropped, choice):
    """The host's tensors, in the default pipeline."""
    source = f"""!a = tensor<4xf32>
    func.func @f(%in: memref<4xf32>, %n: index, %is_long: i1) -> (f32, f32) {{
      %c0 = arith.constant 0 : index
      %nine = arith.constant 9.0 : f32
      %given = bufferization.to_tensor %in restrict : memref<4xf32> to !a
      %a = bufferization.alloc_tensor() copy(%given) : !a
      %t = bufferization.alloc_tensor() copy(%given) : !a
      %u = bufferization.alloc_tensor() copy(%given) : !a
      {choice}
      %r = tensor.insert %nine into %t[%c0] : !a
      %old = tensor.extract %chosen[%c0] : !a
      %new = tensor.extract %r[%n] : !a
      return %old, %new : f32, f32
    }}\n{kernel("", "")}"""
    space.without(dropped, "gfx942", source).build()
    return rocdl_build.load_kernels(space.out, "k").call("f", np.ones(4, np.float32), 0, True)[0]


def test_without_tensor_switches(space):
    choice = SWITCH.replace("case 4", "case 0")
    assert [first_after_an_update(space, dropped, choice) for dropped in ([], ["tensor-switches"])] == [1, 9]


def test_without_block_tensors(space):
    choice = "cf.br ^join(%t : !a)\n^join(%chosen: !a):\ncf.br ^on\n^on:\n"
    assert [first_after_an_update(space, dropped, choice) for dropped in ([], ["block-tensors"])] == [1, 9]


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
