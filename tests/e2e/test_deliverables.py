"""Bundles, host objects, headers and listings, each read by the tools that would use it."""

import re
import shutil
import subprocess

import pytest
from support import ROOT, disassembly, kernel, output_of, readelf, scale, tool

EXAMPLES = ROOT / "examples"
VECTOR_ADD = (EXAMPLES / "kernels/vector_add.mlir").read_text()


def run_c(space, program, *inputs, compiler=("cc", "-std=c11")):
    space.write("main.c", program)
    subprocess.run(
        [tool(compiler[0]), *compiler[1:], "-Werror", "-Ibuild/k", "main.c", *inputs, "-o", "main"], check=True
    )
    return subprocess.run(["./main"], check=True, capture_output=True, text=True).stdout.splitlines()


@pytest.mark.parametrize("flags", [[], ["--emit", "compress"]], ids=["plain", "compressed"])
def test_clang_lists_and_unbundles_the_same_bytes(space, flags):
    targets = ["gfx90a:xnack+", "gfx90a:xnack-", "gfx942", "gfx11-generic"]
    space.compile(scale(), ",".join(targets), *flags)
    bundle = space.out / "k/kernels.hipfb"
    assert bundle.read_bytes().startswith(b"CCOB") == bool(flags)
    names = {target: f"hipv4-amdgcn-amd-amdhsa--{target}" for target in targets}
    listed = output_of("clang-offload-bundler-22", "--type=o", "--list", f"--input={bundle}").split()
    assert sorted(listed) == sorted(["host-x86_64-unknown-linux-gnu-", *names.values()])
    for target, name in names.items():
        output_of(
            "clang-offload-bundler-22",
            "--type=o",
            "--unbundle",
            f"--input={bundle}",
            f"--targets={name}",
            "--output=one",
        )
        assert (space.root / "one").read_bytes() == space.hsaco(target.replace(":", "-")).read_bytes()
    assert [row["target"] for row in space.run("inspect", bundle, "--json").json["kernels"]] == targets


def test_without_bundles_any_targets_go_together(space):
    space.compile(scale(), "gfx90a,gfx90a:xnack+", "--no-bundle")
    assert len(list(space.out.rglob("*.hsaco"))) == 2 and not list(space.out.rglob("*.hipfb"))


LAUNCHER = """#include <stdio.h>
static float a[1000], b[1000], c[1000];
#define MEMREF float *, float *, long, long, long
void vector_add(MEMREF, MEMREF, MEMREF);
void print_arguments(void **given) {
  printf("c %d size %ld a %d b %d\\n", *(float **)given[1] == c, *(long *)given[3], *(float **)given[6] == a,
         *(float **)given[11] == b);
}
int main(void) { vector_add(a, a, 0, 1000, 1, b, b, 0, 1000, 1, c, c, 0, 1000, 1); }
"""


@pytest.mark.parametrize("linking", ["-pie", "-no-pie"])
def test_the_host_object_loads_its_bundle_and_launches(space, linking):
    space.compile(VECTOR_ADD, "gfx942,gfx1100", "--emit", "host")
    assert run_c(space, LAUNCHER, "build/k/host.o", ROOT / "tests/runtime/recording.c", linking) == [
        "load",
        "launch vector_add_kernel grid 4 1 1 block 256 1 1",
        "c 1 size 1000 a 1 b 1",
        "wait",
        "unload",
    ]
    assert (space.root / "loaded.bin").read_bytes() == (space.out / "k/vector_add_kernel.hipfb").read_bytes()
    assert "__CLANG_OFFLOAD_BUNDLE__" in (space.out / "k/host.mlir").read_text()
    assert not re.search(r"\t(v[a-z]+)\b|%[yz]mm", disassembly(space.out / "k/host.o")), "needs more than x86-64"
    subprocess.run([tool("cc"), "-shared", "build/k/host.o", "-o", "host.so"], check=True)


HOST_PROGRAM = """func.func @run(%host: memref<8xf32>) -> f32 attributes {llvm.emit_c_interface} {
  %c1 = arith.constant 1 : index
  %half = arith.constant 0.5 : f32
  %first = gpu.alloc () : memref<8xf32>
  gpu.memset %first, %half : memref<8xf32>, f32
  %t0 = gpu.wait async
  %second, %t1 = gpu.alloc async [%t0] () : memref<8xf32>
  %t2 = gpu.memcpy async %second, %first : memref<8xf32>, memref<8xf32>
  %t3 = gpu.launch async [%t1, %t2] blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) threads(%g, %h, %i) in (%j = %c1, %k = %c1, %l = %c1) {
    %x = memref.load %second[%g] : memref<8xf32>
    %y = math.tanh %x : f32
    memref.store %y, %second[%g] : memref<8xf32>
    gpu.terminator
  }
  gpu.wait [%t3]
  gpu.memcpy %host, %second : memref<8xf32>, memref<8xf32>
  gpu.dealloc %first : memref<8xf32>
  %copy = memref.alloc() : memref<8xf32>
  linalg.add ins(%host, %host : memref<8xf32>, memref<8xf32>) outs(%copy : memref<8xf32>)
  %all = vector.transfer_read %copy[%c1], %half : memref<8xf32>, vector<4xf32>
  %sum = vector.reduction <add>, %all : vector<4xf32> into f32
  %ok = arith.cmpf ogt, %sum, %half : f32
  cf.assert %ok, "too small"
  %tanh = math.tanh %sum : f32
  %erf = math.erf %tanh : f32
  %result = math.clampf %erf to [%half, %sum] : f32
  return %result : f32
}"""


def test_host_code_is_lowered_as_host_code(space):
    space.compile(HOST_PROGRAM, "gfx942,gfx1100", "--emit", "host")
    program = """#include <stdio.h>
    float run(float *, float *, long, long, long);
    void print_arguments(void **given) {}
    int main(void) { float data[8]; printf("%.4f\\n", run(data, data, 0, 8, 1)); }"""
    calls = run_c(space, program, "build/k/host.o", ROOT / "tests/runtime/recording.c", "-lm")
    assert [call for call in calls if call != "wait"] == [
        "load", "alloc 32", "set 8", "alloc 32", "copy 32", "launch run_kernel grid 1 1 1 block 1 1 1", "copy 32", "free",
        "0.8424", "unload",
    ]  # fmt: skip
    assert all(
        calls[calls.index(call) + 1] == "wait" for call in ("set 8", "free", "launch run_kernel grid 1 1 1 block 1 1 1")
    )


def test_the_async_dialect_on_the_host(space):
    host = """func.func @later(%m: memref<f32>, %x: f32) {
      %token = async.execute { memref.store %x, %m[] : memref<f32>
        async.yield }
      async.await %token : !async.token
      return }"""
    space.compile(host + scale(), "gfx942")
    assert "mlirAsyncRuntimeExecute" in (space.out / "k/gfx942/03-binary.mlir").read_text()


@pytest.mark.parametrize("compiler", [("cc", "-std=c11", "-pedantic"), ("c++", "-xc++")], ids=["c", "c++"])
def test_the_header_matches_the_code_objects_metadata(space, compiler):
    arguments = "%a: i8, %m: memref<?x4xf32>, %h: f16, %v: vector<4xf32>, %b: i1, %d: f64"
    space.compile(
        kernel(arguments, "", name='"odd.name$"') + kernel("", "", module="bare"), "gfx942,gfx1100", "--emit", "header"
    )
    fields = [
        "arg0",
        *(f"arg1_{part}" for part in ["allocated", "aligned", "offset", "size0", "size1", "stride0", "stride1"]),
    ]
    fields += ["arg2", "arg3", "arg4", "arg5"]
    prints = "".join(f'printf("%zu %zu\\n", offsetof(T, {name}), sizeof(value.{name}));' for name in fields)
    program = f"""#include "kernels.h"\n#include "bare.h"\n#include <stdio.h>\ntypedef k_kernels_odd_name__args T;
    int main(void) {{ T value; double *d = &value.arg5; float *v = value.arg3; (void)d; (void)v; {prints}
      puts(k_kernels_odd_name__name);
      fwrite(k_kernels_bundle, 1, sizeof k_kernels_bundle, fopen("embedded", "wb")); }}"""
    recorded = re.findall(
        r"\.offset: +(\d+)\s+\.size: +(\d+)\s+\.value_kind: +(?!hidden|\s)", readelf(space.hsaco("gfx942"))
    )
    assert run_c(space, program, compiler=compiler) == [*map(" ".join, recorded), "odd.name$"]
    assert (space.root / "embedded").read_bytes() == (space.out / "k/kernels.hipfb").read_bytes()


def test_listings(space):
    space.compile(scale("3.0"), "gfx942", "--emit", "assembly", "--emit", "llvm-ir")
    assert "define amdgpu_kernel void @main" in (space.out / "k/gfx942/kernels.ll").read_text()
    listed = re.findall(r"^\t([sv]_\w+|flat_\w+|global_\w+)", (space.out / "k/gfx942/kernels.s").read_text(), re.M)
    assert (
        "v_mul_f32_e32" in listed
        and listed == re.findall(r"^\t(\w+)", disassembly(space.hsaco("gfx942")), re.M)[: len(listed)]
    )


def test_the_example_release(space):
    shutil.copytree(EXAMPLES, space.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build"))
    assert space.build().runs == 75
    assert "v_mfma_f32_16x16x16_bf16" in disassembly(space.hsaco("gfx942", "matmul.tile-64.type-bf16"))
    assert "v_wmma_f32_16x16x16_f16" in disassembly(space.hsaco("gfx1100", "matmul.tile-32.type-f16"))
    assert "rocdl.sched.barrier" in (space.out / "vector_add/gfx1030/02-device.mlir").read_text()
    small, large = (space.figures("gfx1201", f"matmul.tile-{tile}.type-f16") for tile in (32, 64))
    assert (small["lds"], large["lds"]) == (2 * 32 * 40 * 2, 2 * 64 * 40 * 2) and small["vgprs"] < large["vgprs"]
    assert space.figures("gfx950", "transpose")["lds"] == 32 * 33 * 4
