"""What the linalg pipeline leaves to the host: where buffers are, when they are freed, and what it warns of."""

import subprocess

import numpy as np
from portable import generic
from running import loaded
from support import ROOT, case, output_of, tool

# Buffers of every origin reach kernels: the heap, the stack, a global, a constant, and a loop that makes new ones.
PROGRAM = f"""
!row = memref<70xf32>
!tensor = tensor<70xf32>
memref.global "private" @counter : !row = dense<1.0>

func.func @accumulate(%from: !row, %to: !row) {{
  %temporary = memref.alloc() : !row
  linalg.add ins(%from, %to : !row, !row) outs(%temporary : !row)
  linalg.copy ins(%temporary : !row) outs(%to : !row)
  return
}}

func.func private @reverse_and_double(%x: !tensor) -> !tensor {{
  %empty = tensor.empty() : !tensor
  %r = {
    generic(
        "i",
        "p",
        "",
        "%empty:!tensor:f32",
        '''%i = linalg.index 0 : index
    %last = arith.constant 69 : index
    %opposite = arith.subi %last, %i : index
    %value = tensor.extract %x[%opposite] : !tensor
    %twice = arith.addf %value, %value : f32
    linalg.yield %twice : f32''',
        "!tensor",
    )
}
  return %r : !tensor
}}

func.func private @square(%x: !tensor) -> !tensor attributes {{no_inline}} {{
  %r = arith.mulf %x, %x : !tensor
  return %r : !tensor
}}

func.func @fourth_power(%x: f32) -> f32 {{
  %c0 = arith.constant 0 : index
  %all = tensor.splat %x : !tensor
  %once = call @square(%all) : (!tensor) -> !tensor
  %twice = call @square(%once) : (!tensor) -> !tensor
  %r = tensor.extract %twice[%c0] : !tensor
  return %r : f32
}}

func.func @either(%given: !row, %wants_new: i1) -> !row {{
  %chosen = scf.if %wants_new -> !row {{
    %new = memref.alloc() : !row
    scf.yield %new : !row
  }} else {{
    scf.yield %given : !row
  }}
  %nine = arith.constant 9.0 : f32
  linalg.fill ins(%nine : f32) outs(%chosen : !row)
  return %chosen : !row
}}

func.func @program() -> f32 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %two = arith.constant 2.0 : f32
  %c70 = arith.constant 70 : index
  %sized_late = memref.alloc(%c70) : memref<?xf32>
  %heap = memref.cast %sized_late : memref<?xf32> to !row
  %stack = memref.alloca() : !row
  %global = memref.get_global @counter : !row
  linalg.fill ins(%two : f32) outs(%stack : !row)
  linalg.fill ins(%two : f32) outs(%heap : !row)
  call @accumulate(%stack, %global) : (!row, !row) -> ()
  call @accumulate(%global, %heap) : (!row, !row) -> ()
  %five = memref.load %heap[%c3] : !row
  memref.dealloc %heap : !row

  %start = arith.constant dense<{[float(n) for n in range(70)]}> : !tensor
  %end = scf.for %i = %c0 to %c3 step %c1 iter_args(%now = %start) -> !tensor {{
    %next = func.call @reverse_and_double(%now) : (!tensor) -> !tensor
    scf.yield %next : !tensor
  }}
  %first = tensor.extract %end[%c0] : !tensor
  bufferization.dealloc_tensor %end : !tensor
  %sum = arith.addf %five, %first : f32
  return %sum : f32
}}
"""

CALLER = """#include <stdio.h>
#include <stdlib.h>
typedef struct { float *allocated, *aligned; long offset, size, stride; } Row;
float program(void), fourth_power(float);
void _mlir_ciface_either(Row *result, Row *given, _Bool wants_new);
void print_arguments(void **given) {}
void mgpuMemHostRegisterMemRef(long rank, Row *row, long element) { printf("register %p\\n", row->aligned); }
void mgpuMemHostUnregisterMemRef(long rank, Row *row, long element) { printf("unregister %p\\n", row->aligned); }
int main(void) {
  float numbers[70];
  Row given = {numbers, numbers, 0, 70, 1}, result;
  program();
  fourth_power(3);
  _mlir_ciface_either(&result, &given, 0);
  _mlir_ciface_either(&result, &given, 1);
  free(result.allocated);
}"""


def test_every_buffer_is_in_the_devices_reach_and_is_given_back(space, recwarn):
    source = PROGRAM.replace("%wants_new: i1) -> !row", "%wants_new: i1) -> !row attributes {llvm.emit_c_interface}")
    (kernels,) = loaded(space, source, "gfx942", "--pipeline", "linalg", "--emit", "host")
    assert kernels.call("program") == 5 + 8 * 69 and kernels.call("fourth_power", 3) == 81
    assert kernels.call("either", np.zeros(70, np.float32), True).tolist() == [9] * 70
    assert [str(each.message) for each in recwarn] == []

    files = [space.write("main.c", CALLER), "build/k/host.o", ROOT / "tests/runtime/recording.c"]
    subprocess.run([tool("cc"), *files], check=True)
    calls = output_of("./a.out").splitlines()
    assert calls.count("alloc 280") == calls.count("free") > 0
    registered = set()
    for verb, _, address in (call.partition(" ") for call in calls if "register" in call):
        assert (address in registered) == (verb == "unregister")
        registered ^= {address}
    assert not registered and sum(call.startswith("register") for call in calls) > 3


SLOW = f"""func.func private @outside(index)
func.func @slow(%a: memref<9x70xf32>, %rows: memref<9xf32>, %all: memref<f32>) {{
  affine.for %i = 1 to 9 {{ // since each needs the last: runs serially on the CPU
    %before = affine.load %rows[%i - 1] : memref<9xf32>
    affine.store %before, %rows[%i] : memref<9xf32>
  }}
  scf.forall (%i) in (9) {{ // here: since it calls a function that the source does not define
    func.call @outside(%i) : (index) -> ()
  }}
  {generic("ij->i", "pr", "%a:memref<9x70xf32>:f32", "%rows:memref<9xf32>:f32", "%z = arith.subf %x, %o : f32 linalg.yield %z : f32").replace(chr(10), " ")} // rows: by one thread
  {generic("ij->", "rr", "%a:memref<9x70xf32>:f32", "%all:memref<f32>:f32", "%z = arith.subf %x, %o : f32 linalg.yield %z : f32").replace(chr(10), " ")} // all: in one thread
  linalg.abs ins(%a : memref<9x70xf32>) outs(%a : memref<9x70xf32>)
  return
}}"""


def test_serial_work_gets_a_warning_at_its_line(space):
    said = space.compile(SLOW, "gfx942", "--pipeline", "linalg", "--json").json["diagnostics"]
    expected = {number: line.rpartition(": ")[2] for number, line in enumerate(SLOW.splitlines(), 1) if "//" in line}
    assert sorted(item["line"] for item in said) == list(expected)
    assert all(item["severity"] == "warning" and expected[item["line"]] in item["message"] for item in said)


def test_the_default_pipeline_points_here(space):
    hint = 'pipeline = "linalg"'
    assert hint in space.compile(case("no-kernel-tosa"), "gfx942", status=1).err
    assert hint not in space.compile("func.func @f() { return }", "gfx942", status=1).err
    serial = SLOW[: SLOW.index("  scf.forall")] + "return }"
    failed = space.compile(serial, "gfx942", "--pipeline", "linalg", status=1).err
    assert "has no kernel" in failed and "runs serially on the CPU" in failed and hint not in failed


def test_doit_knows_the_modules_that_loops_become_beside_a_given_one(space):
    space.project(
        ["gfx942"],
        'pipeline = "linalg"',
        k=case("no-kernel-tosa") + "gpu.module @own { gpu.func @own() kernel { gpu.return } }",
    )
    space.doit("build/k/gfx942/lift_kernel.hsaco")
    assert space.hsaco("gfx942", module="lift_kernel").is_file()
