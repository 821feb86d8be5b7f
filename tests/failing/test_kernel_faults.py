"""What the simulator reports, each with its line, block and thread; and the correct kernels that look alike."""

import re

import ml_dtypes
import numpy as np
import pytest
from running import simulated
from support import case, kernel, scale

import rocdl_build
from rocdl_build import ConfigError, KernelFault

M, LDS = "memref<?xi32>", "memref<128xi32, #gpu.address_space<workgroup>>"
# The kernel's own lines start at line 8.
PRELUDE = f"""%b = gpu.block_id x %d = gpu.block_dim x %first = arith.muli %b, %d : index %g = arith.addi %first, %t : index
%v = arith.index_cast %g : index to i32 %lds = memref.alloc() : {LDS} %one = arith.constant 1 : i32
%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %c64 = arith.constant 64 : index
%across = arith.xori %t, %c64 : index %next = arith.addi %g, %c1 : index %low = arith.cmpi ult, %t, %c64 : index
"""
PUT, GET = f"memref.store %v, %lds[%t] : {LDS}\n", f"%x = memref.load %lds[%across] : {LDS}\n"
OUT = f"memref.store %x, %m[%g] : {M}\n"


def source(body):
    return kernel(f"%m: {M}", PRELUDE + body)


FAULTS = {
    "past the end": (
        f"memref.store %v, %m[%next] : {M}",
        r"k.mlir:8:1: error: write outside argument 0: 4 bytes at offset 1024, and it has 1024, in block \(1, 0, 0\), thread \(127, 0, 0\)",
    ),
    "before the start": (
        f"%i = arith.subi %g, %c1 : index\n%x = memref.load %m[%i] : {M}\n{OUT}",
        r"k.mlir:9:6: error: read outside argument 0: 4 bytes at offset -4, .* block \(0, 0, 0\), thread \(0, 0, 0\)",
    ),
    "past an LDS buffer": (
        f"memref.store %v, %lds[%next] : {LDS}\ngpu.barrier\n{GET}{OUT}",
        r"k.mlir:8:1: error: write outside an LDS buffer: 4 bytes at offset 512, and it has 512",
    ),
    "past a private buffer": (
        f"%p = memref.alloca() : memref<9xi32>\nmemref.store %v, %p[%t] : memref<9xi32>\n%x = memref.load %p[%c0] : memref<9xi32>\n{OUT}",
        r"k.mlir:9:1: error: write outside a private buffer: .* thread \(9, 0, 0\)",
    ),
    "unwritten LDS": (
        f"scf.if %low {{ {PUT} }} gpu.barrier\n{GET}{OUT}",
        r"k.mlir:10:6: error: read of unwritten LDS.* block \(0, 0, 0\), thread \(0, 0, 0\)",
    ),
    "no barrier before a read": (
        PUT + GET + OUT,
        r"k.mlir:9:6: error: race on an LDS buffer: this read and a write by wave \d of the same block at k.mlir:8",
    ),
    "no barrier after a read": (
        f"{PUT}gpu.barrier\n{GET}memref.store %x, %lds[%t] : {LDS}\n{OUT}",
        r"k.mlir:11:1: error: race on an LDS buffer: this write and a read by wave \d of the same block at k.mlir:10",
    ),
    "two waves write one place": (
        f"memref.store %v, %m[%b] : {M}",
        r"k.mlir:8:1: error: race on argument 0: this write and a write by wave \d of the same block",
    ),
    "a barrier does not order blocks": (
        f"%x = memref.load %m[%t] : {M}\ngpu.barrier\n{OUT}",
        r"k.mlir:10:1: error: race on argument 0: this write and a read by block \(1, 0, 0\) at k.mlir:8, in block \(0, 0, 0\)",
    ),
    "an atomic and a plain write": (
        f"%z = arith.cmpi eq, %g, %c0 : index scf.if %z {{ memref.store %v, %m[%c0] : {M} }}\n"
        f"%x = memref.atomic_rmw addi %one, %m[%c0] : (i32, {M}) -> i32",
        r"k.mlir:9:6: error: race on argument 0",
    ),
    "an atomic is no barrier": (
        f"{PUT}%n = memref.atomic_rmw addi %one, %m[%g] : (i32, {M}) -> i32\n{GET}{OUT}",
        r"k.mlir:10:6: error: race on an LDS buffer",
    ),
    "a histogram that is read too early": (
        f"{PUT}gpu.barrier %n = memref.atomic_rmw addi %one, %lds[%c0] : (i32, {LDS}) -> i32\n"
        f"%z = arith.cmpi eq, %t, %c64 : index scf.if %z {{\n%x = memref.load %lds[%c0] : {LDS} {OUT} }}",
        r"k.mlir:11:6: error: race on an LDS buffer",
    ),
    "an atomic in LDS does not order blocks": (
        f"{PUT}memref.store %v, %m[%g] : {M} gpu.barrier %n = memref.atomic_rmw addi %one, %lds[%c0] : (i32, {LDS}) -> i32\n"
        f"%x = memref.load %m[%t] : {M} memref.store %x, %m[%g] : {M}",
        r"k.mlir:10:6: error: race on argument 0",
    ),
    "one value from all, then another": (
        f"memref.store %one, %m[%b] : {M} %last = arith.constant 127 : index %z = arith.cmpi eq, %t, %last : index\n"
        f"scf.if %z {{ memref.store %v, %m[%b] : {M} }}",
        r"k.mlir:9:\d+: error: race on argument 0: this write and a write",
    ),
    "different barriers": (
        f"scf.if %low {{ gpu.barrier {PUT} }} else {{ memref.store %v, %m[%g] : {M}\ngpu.barrier }}",
        r"k.mlir:(8|10):\d+: error: threads wait at different barriers: .* k.mlir:(8|10), in block \(0, 0, 0\)",
    ),
    "a barrier more often for some": (
        "%n = arith.select %low, %c1, %c64 : index\nscf.for %i = %c0 to %n step %c1 { gpu.barrier }\n"
        f"memref.store %v, %m[%g] : {M}\ngpu.barrier",
        r"k.mlir:11:1: error: threads wait at different barriers: .* k.mlir:9, in block \(0, 0, 0\), thread \(0, 0, 0\)",
    ),
    "an assert": (
        '%n = arith.constant 200 : index %ok = arith.cmpi ult, %g, %n : index\ncf.assert %ok, "index \\"g\\" too large"',
        r'k.mlir:9:1: error: assertion failed: index "g" too large, in block \(1, 0, 0\), thread \(72, 0, 0\)',
    ),
    "an endless loop": (
        f"scf.while : () -> () {{ %x = memref.load %m[%g] : {M} %go = arith.cmpi eq, %x, %x : i32\n"
        f"%y = arith.addi %x, %one : i32 memref.store %y, %m[%g] : {M} scf.condition(%go) }} do {{ scf.yield }}",
        r"k.mlir:\d:\d+: error: a loop has run past the step limit of 500 trips, in block \(0, 0, 0\)",
    ),
    "an op that is not modelled": (
        f'%x = llvm.inline_asm "v_mov_b32 $0, 1", "=v" : () -> i32\n{OUT}',
        r"k.mlir:8:6: error: the simulator does not model the inline assembly 'v_mov_b32",
    ),
}


@pytest.mark.parametrize(("body", "message"), FAULTS.values(), ids=FAULTS)
def test_faults(space, body, message):
    for kernels in simulated(space, source(body), "gfx942,gfx1201", step_limit=500):
        with pytest.raises(KernelFault, match=message):
            kernels.launch("main", np.zeros(256, "i4"), grid=2, block=128)


def test_a_race_between_blocks_that_never_run_together(space):
    body = f"%z = arith.cmpi eq, %t, %c0 : index %n = arith.constant 300 : index %i = arith.remui %b, %n : index\nscf.if %z {{ memref.store %v, %m[%i] : {M} }}"
    (kernels,) = simulated(space, source(body), "gfx942")
    kernels.launch("main", np.zeros(300, "i4"), grid=300, block=128)
    with pytest.raises(KernelFault, match=r"write by block \(0, 0, 0\) at k.mlir:9, in block \(300, 0, 0\)"):
        kernels.launch("main", np.zeros(300, "i4"), grid=301, block=128)


LOCK = f"""%z = arith.cmpi eq, %t, %c0 : index %zero = arith.constant 0 : i32
scf.if %z {{
  scf.while : () -> () {{ %held = memref.atomic_rmw assign %one, %m[%c0] : (i32, {M}) -> i32
    %wait = arith.cmpi eq, %held, %one : i32 scf.condition(%wait) }} do {{ scf.yield }}
  %n = memref.load %m[%c1] : {M} %more = arith.addi %n, %one : i32 memref.store %more, %m[%c1] : {M}
  %was = memref.atomic_rmw assign %zero, %m[%c0] : (i32, {M}) -> i32
}}"""
LAST_BLOCK = f"""%z = arith.cmpi eq, %t, %c0 : index %c2 = arith.constant 2 : index %c3 = arith.constant 3 : index
scf.if %z {{
  %slot = arith.addi %b, %c2 : index memref.store %v, %m[%slot] : {M}
  %before = memref.atomic_rmw addi %one, %m[%c0] : (i32, {M}) -> i32 %is_last = arith.cmpi eq, %before, %one : i32
  scf.if %is_last {{ %p = memref.load %m[%c2] : {M} %q = memref.load %m[%c3] : {M}
    %sum = arith.addi %p, %q : i32 memref.store %sum, %m[%c1] : {M} }}
}}"""
CORRECT = {
    "barriers": (f"{PUT}gpu.barrier\n{GET}gpu.barrier\nmemref.store %x, %lds[%t] : {LDS}\n{OUT}", np.arange(256) ^ 64),
    "all write one value": (f"memref.store %one, %m[%c0] : {M}", [1] + [0] * 255),
    "atomics": (f"%x = memref.atomic_rmw addi %one, %m[%c1] : (i32, {M}) -> i32", [0, 256] + [0] * 254),
    "a lock between blocks": (LOCK, [0, 2] + [0] * 254),
    "the last block sums up": (LAST_BLOCK, [2, 128, 0, 128] + [0] * 252),
    "waves that end early": (
        f"scf.if %low {{ {PUT} gpu.barrier %x = memref.load %lds[%c1] : {LDS} {OUT} }}",
        [1] * 64 + [0] * 64 + [129] * 64 + [0] * 64,
    ),
}


@pytest.mark.parametrize(("body", "expected"), CORRECT.values(), ids=CORRECT)
def test_no_false_alarm(space, body, expected):
    for kernels in simulated(space, source(body), "gfx942,gfx1201", step_limit=500):
        kernels.launch("main", data := np.zeros(256, "i4"), grid=2, block=128)
        np.testing.assert_array_equal(data, expected)


def test_without_checks_only_the_bounds_are_left_and_unwritten_memory_is_garbage(space):
    (kernels,) = simulated(space, source(FAULTS["unwritten LDS"][0]), "gfx942", checks=False)
    kernels.launch("main", data := np.zeros(128, "i4"), block=128)
    assert list(data[64:]) == list(range(64)) and (data[:64] > 2**30).all()
    with pytest.raises(KernelFault, match="write outside argument 0"):
        kernels.launch("main", data[:100], block=128)


def test_the_gaps_of_a_view_and_a_read_only_array_are_not_the_kernels(space):
    rows = "memref<?x?xi32, strided<[?, 1], offset: ?>>"
    body = f"%y = gpu.thread_id y %v = arith.constant 7 : i32\nmemref.store %v, %m[%y, %t] : {rows}"
    (kernels,) = simulated(space, kernel(f"%m: {rows}", body), "gfx942")
    whole = np.zeros((4, 8), "i4")
    kernels.launch("main", whole[::-1, 2:5], block=(3, 4))
    assert (whole == [0, 0, 7, 7, 7, 0, 0, 0]).all()
    with pytest.raises(KernelFault, match=r"between its strides, .* thread \(3, 0, 0\)"):
        kernels.launch("main", whole[:, 2:5], block=(4, 2))
    whole.flags.writeable = False
    with pytest.raises(KernelFault, match="argument 0, which is read-only"):
        kernels.launch("main", whole, block=1)


def test_launches_that_the_code_object_forbids(space):
    (kernels,) = simulated(space, scale(), "gfx942", "--set", "max-block-size=64")
    for shape, problem in [
        ({"block": 65}, "a block has 65 threads, and the code object allows 64"),
        ({"grid": (1, 0)}, "sizes must be positive"),
        ({"lds": 65537}, "the chip has 65536"),
    ]:
        with pytest.raises(KernelFault, match=f"k.mlir:2:1: error: 'main' cannot be launched .*{problem}"):
            kernels.launch("main", np.zeros(64, "f4"), **shape)
    (kernels,) = simulated(
        space, scale().replace(" kernel ", " kernel attributes {known_block_size = array<i32: 64, 1, 1>}"), "gfx942"
    )
    with pytest.raises(KernelFault, match=r"compiled for the block \(64, 1, 1\) alone"):
        kernels.launch("main", np.zeros(64, "f4"), block=32)


def test_wrong_arguments_are_refused_by_name_before_anything_runs(space):
    body = "%one = arith.constant 1.0 : bf16 memref.store %one, %m[%t, %t] : memref<?x4xbf16>"
    (kernels,) = simulated(space, kernel("%m: memref<?x4xbf16>, %n: i8", body), "gfx942")
    good = np.zeros((4, 4), ml_dtypes.bfloat16)
    for arguments, message in [
        ([good], "'main' takes 2 arguments (memref<?x4xbf16>, i8), and got 1"),
        (
            [good.astype("f2"), 1],
            "argument 0 of 'main' is memref<?x4xbf16>: the array's dtype is float16, not bfloat16",
        ),
        ([good[0], 1], "the array has rank 1, not 2"),
        ([good[:, :3], 1], "the array has size 3 in dimension 1, not 4"),
        ([good.T, 1], "the array's stride in dimension 0 is 2 bytes, not 8"),
        ([[[0] * 4], 1], "it takes a NumPy array, not list"),
        ([good, 1.5], "argument 1 of 'main' is i8: it takes an integer, not 1.5"),
        ([good, 256], "256 does not fit in 8 bits"),
    ]:
        with pytest.raises(ConfigError, match=re.escape(message)):
            kernels.launch("main", *arguments)
    with pytest.raises(ConfigError, match="unknown kernel function 'mian'; did you mean 'main'"):
        kernels.launch("mian")
    assert not good.any()
    kernels.launch("main", good.view("u2"), -128)
    assert good[0, 0] == 1


def test_load_kernels_says_what_there_is(space):
    space.project(more="[kernel.k]\nmatrix.opt-level = [1, 2]", k=scale(), bad=case("mfma")).build(status=1)
    for arguments, chip, message in [
        (["nowhere", "k"], None, "there is no build here"),
        (["build", "k"], None, "'k' has variants; name one of k.opt-level-1, k.opt-level-2"),
        (["build", "k.opt-level-1"], None, r"one of the targets of 'k.opt-level-1' \(gfx942, gfx1100\)"),
        (["build", "bad"], "gfx1100", r"one of the targets of 'bad' \(gfx942\)"),
    ]:
        with pytest.raises(ConfigError, match=message):
            rocdl_build.load_kernels(*arguments, chip=chip)
    kernels = rocdl_build.load_kernels("build", "k.opt-level-1", chip="rdna3")
    assert (kernels.chip, kernels.wave_size, kernels.params["opt-level"]) == ("gfx1100", 32, 1)


def test_a_faults_line_follows_the_source_without_the_cache(space, tmp_path):
    for shift in (0, 5):
        space.compile("\n" * shift + scale(), "gfx942")
    space.run("cache", "--prune", "0")
    with pytest.raises(KernelFault, match=r"k\.mlir:9:6: error: read outside argument 0"):
        rocdl_build.load_kernels("build", "k").launch("main", np.zeros(64, "f4"), block=65)


def test_a_kernel_that_uses_freed_memory(space):
    program = """func.func @main() {
      %one = arith.constant 1 : index %m = gpu.alloc () : memref<1000000xindex> gpu.dealloc %m : memref<1000000xindex>
      gpu.launch blocks(%a, %b, %c) in (%d = %one, %e = %one, %f = %one) threads(%g, %h, %i) in (%j = %one, %k = %one, %l = %one) {
        memref.store %one, %m[%g] : memref<1000000xindex>
        gpu.terminator }
      return }"""
    error = space.run("run", space.write("k.mlir", program), "--chip", "gfx942", status=1).err
    assert "k.mlir:4:9: error: kernel 'main_kernel' touches memory that gpu.dealloc has freed" in error
