"""A stack with no bound is a warning at its cause, shows in the manifest, and fails a scratch budget."""

import numpy as np
import pytest
from running import loaded
from support import case, kernel

RECURSIVE = kernel(
    "%data: memref<4xi32>",
    """%n = memref.load %data[%t] : memref<4xi32>
    %r = func.call @fibonacci(%n) : (i32) -> i32
    memref.store %r, %data[%t] : memref<4xi32>""",
    beside="""func.func @fibonacci(%n: i32) -> i32 {
    %one = arith.constant 1 : i32
    %is_small = arith.cmpi sle, %n, %one : i32
    %r = scf.if %is_small -> i32 { scf.yield %n : i32 } else {
      %m = arith.subi %n, %one : i32
      %k = arith.subi %m, %one : i32
      %a = func.call @fibonacci(%m) : (i32) -> i32
      %b = func.call @fibonacci(%k) : (i32) -> i32
      %sum = arith.addi %a, %b : i32
      scf.yield %sum : i32
    }
    return %r : i32 }""",
)
INDIRECT = kernel("%f: !llvm.ptr", "llvm.call %f() : !llvm.ptr, () -> ()")
BOUNDED = case("dynamic-stack").replace("alloca(%n)", "alloca()").replace("%b[%i] : memref<?", "%b[%i] : memref<200")
BOUNDED = BOUNDED.replace("() : memref<?", "() : memref<200").replace("%b[%j] : memref<?", "%b[%j] : memref<200")
SOURCES = {"alloca": case("dynamic-stack"), "recursive": RECURSIVE, "indirect": INDIRECT, "bounded": BOUNDED}
CAUSES = {
    ("kernels/alloca.mlir", 7): "this alloca of a dynamic size",
    ("kernels/recursive.mlir", 15): "this recursive call",
    ("kernels/indirect.mlir", 4): "this indirect call",
}


def assert_causes(done, severity):
    said = done.json["diagnostics"]
    assert {(item["file"], item["line"]) for item in said} == CAUSES.keys()
    for item in said:
        assert item["severity"] == severity
        assert f"unbounded stack, because of {CAUSES[item['file'], item['line']]}" in item["message"]


@pytest.mark.parametrize("abi", [400, 600])
def test_a_warning_the_manifest_and_the_budget(space, abi):
    options = f"[options]\nabi = {abi}\n"
    assert_causes(space.project(["gfx942"], options, **SOURCES).build("-j", "1"), "warning")
    for name, record in space.manifest()["kernels"].items():
        (module,) = record["targets"]["gfx942"]["modules"].values()
        assert module["kernels"][0]["unbounded_stack"] == (name != "bounded")
    if abi > 400:  # `inspect` reads the code object, and that of version 4 does not say
        assert space.run("inspect").out.count("unbounded") == 3

    done = space.project(["gfx942"], options + "[budget]\nscratch = 100000").build("-j", "1", status=1)
    assert_causes(done, "error")
    assert done.runs == 0 and [path.parts[-3] for path in space.out.rglob("*.hsaco")] == ["bounded"]


def test_such_kernels_still_compute(space):
    for kernels in loaded(space, case("dynamic-stack") + RECURSIVE, "gfx942,gfx1100"):
        kernels.launch("k::main", data := np.arange(9, dtype=np.float32), 9, 7)
        assert data[0] == 7
        kernels.launch("kernels::main", numbers := np.array([0, 1, 7, 10], np.int32), block=4)
        assert numbers.tolist() == [0, 1, 13, 55]
