"""Cross-lane ops and barriers keep their set of threads, through our passes and through LLVM's."""

import re

import numpy as np
import pytest
from running import loaded, on_every_wave
from support import case, disassembly, kernel

import rocdl_build

# Each gives lane 0's value, or with a sum or a ballot shows who took part.
CROSS_LANE = {
    "sum": "gpu.subgroup_reduce add %x : (i64) -> i64",
    "ballot": "gpu.ballot %true : i64",
    "first": "gpu.subgroup_broadcast %x, first_active_lane : i64",
    "raw": "rocdl.readfirstlane %x : i64",
    "call": "func.call @sum(%x) : (i64) -> i64",
}
SUM = """func.func private @sum(%x: i64) -> i64 attributes {no_inline} {
%s = gpu.subgroup_reduce add %x : (i64) -> i64
return %s : i64 }"""
SHAPES = {
    "inside and outside": """%all = OP
      memref.store %all, %out[%t] : memref<8xi64>
      scf.if %odd { %some = OP
        memref.store %some, %out[%t] : memref<8xi64> }""",
    "both arms": """%r = scf.if %odd -> i64 { %a = OP
        scf.yield %a : i64 } else { %b = OP
        scf.yield %b : i64 }
      memref.store %r, %out[%t] : memref<8xi64>""",
    # The slice outlasts gpu-to-rocdl, so that vector-to-llvm runs.
    "both arms of cf": """cf.cond_br %odd, ^a, ^b
      ^a: %a = OP
        cf.br ^end(%a : i64)
      ^b: %b = OP
        cf.br ^end(%b : i64)
      ^end(%r: i64): %spare = memref.alloca() : memref<4xi64>
        %z = arith.constant 0 : index
        %v = vector.load %spare[%z] : memref<4xi64>, vector<4xi64>
        %s = vector.extract_strided_slice %v {offsets = [1], sizes = [2], strides = [1]} : vector<4xi64> to vector<2xi64>
        vector.store %s, %spare[%z] : memref<4xi64>, vector<2xi64>
        %kept = memref.load %spare[%z] : memref<4xi64>
        memref.store %kept, %out[%t] : memref<8xi64>
        memref.store %r, %out[%t] : memref<8xi64>""",
}


def shaped(shape, op, module="kernels"):
    start = "%x = arith.index_cast %t : index to i64\n%odd = arith.trunci %x : i64 to i1\n%true = arith.constant true\n"
    return kernel("%out: memref<8xi64>", start + SHAPES[shape].replace("OP", CROSS_LANE[op]), beside=SUM, module=module)


def expected(shape, op):
    def over(lanes):
        return {"ballot": sum(1 << lane for lane in lanes), "first": lanes[0], "raw": lanes[0]}.get(op, sum(lanes))

    even = range(8) if shape == "inside and outside" else range(0, 8, 2)
    return [over(even), over(range(1, 8, 2))] * 4


def run(kernels, name="main"):
    kernels.launch(name, out := np.zeros(8, np.int64), block=8)
    return list(out)


def test_ops_that_look_alike_in_different_branches(space):
    pairs = [(shape, op) for shape in SHAPES for op in CROSS_LANE]
    source = "".join(shaped(*pair, f"m{number}") for number, pair in enumerate(pairs))
    for kernels in loaded(space, source, "gfx942,gfx1100"):
        for number, pair in enumerate(pairs):
            assert run(kernels, f"m{number}::main") == expected(*pair), pair


def test_cse_subgroup_reduce_case(space):
    for kernels in on_every_wave(space, case("cse-subgroup-reduce")):
        kernels.launch("main", out := np.zeros(8, np.int32), block=8)
        assert list(out) == [8, 4] * 4


def is_wrong_without(space, steps, source, right):
    space.without(steps, "gfx942", source).build()
    return run(rocdl_build.load_kernels(space.out, "k")) != right


def test_without_lane_sets(space):
    pair = ("inside and outside", "sum")
    assert is_wrong_without(space, ["lane-sets"], shaped(*pair), expected(*pair))


def test_without_lane_sets_lowered(space):
    pair = ("both arms", "first")
    assert is_wrong_without(space, ["lane-sets", "lane-sets-lowered"], shaped(*pair), expected(*pair))


def test_without_lane_sets_converted(space):
    pair = ("both arms of cf", "ballot")
    assert is_wrong_without(space, ["lane-sets-converted"], shaped(*pair), expected(*pair))


def outside_of_branches(space, instruction, chip="gfx942"):
    """For each use of the instruction in the kernel, or of a call, whether all threads run it."""
    code = disassembly(space.hsaco(chip, module="k")).partition("<main>:")[2]
    depth, found = 0, []
    for line in code.splitlines():
        depth += ("s_and_saveexec" in line) - bool(re.search(r"s_or_b\d+ exec", line))
        if re.search(f"{instruction}|s_swappc", line):
            found.append(depth == 0)
    return found


HELPERS = [("barrier-helper", "s_barrier"), ("convergent-no-inline", "ds_swizzle")]


@pytest.mark.parametrize(("name", "instruction"), HELPERS)
def test_llvm_leaves_a_helper_outside_of_the_branches(space, name, instruction):
    space.compile(case(name), "gfx942")
    assert outside_of_branches(space, instruction) == [True]


def test_llvm_leaves_a_barrier_in_assembly_outside_of_the_branches(space):
    space.compile(case("barrier-helper").replace("func.call @sync() : () -> ()", "amdgpu.lds_barrier"), "gfx908")
    assert outside_of_branches(space, "s_barrier", "gfx908") == [True]


def test_without_convergent_helpers(space):
    space.without(["convergent-helpers"], "gfx942", case("convergent-no-inline")).build()
    assert outside_of_branches(space, "ds_swizzle") == [False]


def test_all_reduce_in_a_helper_that_only_some_threads_call_is_refused(space):
    error = space.compile(case("all-reduce-in-helper"), "gfx942", status=1).err
    assert "k.mlir:3:12: error: gpu.all_reduce needs barriers, and only some threads may call @least" in error


def test_all_reduce_in_a_helper_that_is_inlined_or_that_all_threads_call(space):
    inlined = case("all-reduce-in-helper").replace("attributes {no_inline}", "")
    by_all = case("all-reduce-in-helper").replace("uge, %t,", "uge, %size,").replace("%c64 =", "%size = gpu.block_dim x %c64 =")  # fmt: skip
    for source, right in ((inlined, [0] * 64 + [7] * 64), (by_all, [7] * 128)):
        for kernels in loaded(space, source, "gfx942,gfx1100"):
            kernels.launch("main", out := np.zeros(128, np.int32), block=128)
            assert list(out) == right


@pytest.mark.parametrize(
    "around",
    [
        "scf.parallel (%i) = (%c0) to (%t) step (%c1) { BODY }",
        "scf.index_switch %t case 0 { BODY scf.yield } default { scf.yield }",
        "%n = memref.alloca_scope -> index { "
        "memref.alloca_scope.return %t : index }\nscf.for %i = %c0 to %n step %c1 { BODY }",
        "%n = builtin.unrealized_conversion_cast %t : index to i64\n%m = arith.index_cast %n : i64 to index\n"
        "scf.for %i = %c0 to %m step %c1 { BODY }",
    ],
)
def test_all_reduce_under_other_control_flow_that_can_diverge_is_refused(space, around):
    body = "%s = gpu.all_reduce add %x {} : (i32) -> i32\nmemref.store %s, %out[%t] : memref<?xi32>\n"
    constants = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n"
    source = kernel("%out: memref<?xi32>, %x: i32", constants + around.replace("BODY", body))
    assert "error: gpu.all_reduce needs barriers" in space.compile(source, "gfx942", status=1).err
