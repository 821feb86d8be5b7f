"""Tensors that pass through switches, jumps, loops and nested bodies, by their values."""

import numpy as np
from portable import Program, check_all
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
# Three trips. The condition's region runs four times, and adds one to the first element of its first tensor.
WHILE = """%one = arith.constant 1.0 : f32
%r, %s, %end = scf.while (%x = %a, %y = %a, %i = %c0) : (!a, !a, index) -> (!a, !a, index) {
  %old = tensor.extract %x[%c0] : !a
  %new = arith.addf %old, %one : f32
  %raised = tensor.insert %new into %x[%c0] : !a
  %more = arith.cmpi ule, %i, %c2 : index
  scf.condition(%more) %raised, %y, %i : !a, !a, index
} do { ^bb0(%p: !a, %q: !a, %j: index):
  %sum = arith.addf %p, %q : !a
  %either = scf.if %is_long -> !a { scf.yield %t : !a } else { scf.yield %p : !a }
  %next = arith.addi %j, %c1 : index
  scf.yield YIELDED, %next : !a, !a, index
}"""


def yielding(*names):
    def reference(a):
        x = y = a
        for _ in range(4):
            p, q = x + np.eye(4)[0], y
            x, y = ({"a": a, "t": -a, "either": -a, "p": p, "q": q, "sum": p + q}[name] for name in names)
        return p, q

    body = START + WHILE.replace("YIELDED", ", ".join(f"%{name}" for name in names))
    return Program("?4xf32", "?4xf32 ?4xf32", body, reference)


def sharing(second):
    """Two trips, each of which makes a new tensor and carries it on twice."""
    body = f"""{START}%pair:2 = scf.for %i = %c0 to %c2 step %c1 iter_args(%x = %a, %y = %a) -> (!a, !a) {{
      %room = tensor.empty(%n) : !a
      %sum = linalg.add ins(%x, %y : !a, !a) outs(%room : !a) -> !a
      %same = {second}
      scf.yield %sum, %same : !a, !a
    }}
    %r = tensor.insert %nine into %pair#0[%c0] : !a
    %s = tensor.cast %pair#1 : !a to !a"""
    return Program("?4xf32", "?4xf32 ?4xf32", body, lambda a: ([9, *4 * a[1:]], 4 * a))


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
    "while_yields_its_own": yielding("p", "q"),
    "while_swaps": yielding("q", "p"),
    "while_yields_an_argument": yielding("a", "q"),
    "while_yields_an_outer_tensor": yielding("t", "q"),
    "while_may_yield_an_outer_tensor": yielding("either", "q"),
    "while_yields_one_twice": yielding("sum", "sum"),
    "while_yields_the_other_twice": yielding("q", "q"),
    "for_yields_one_twice": sharing("tensor.cast %sum : !a to !a"),
    "for_yields_a_copy": sharing("linalg.copy ins(%sum : !a) outs(%y : !a) -> !a"),
    "for_may_yield_one_twice": sharing("scf.if %is_long -> !a { scf.yield %sum : !a } else { scf.yield %y : !a }"),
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
