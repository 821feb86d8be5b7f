"""The headers' names, figures and launch functions, in programs that run against the stand-in for HIP."""

import re
import struct
import subprocess

import numpy as np
import pytest
from hip_support import APPLICATION_KERNELS, hip, hip_prefix  # noqa: F401
from support import Workspace, kernel, tool, tree

from rocdl_build import ConfigError, load_kernels

# ruff: noqa: F811

VIEW = "memref<?x4xf32, strided<[?, 2], offset: ?>>"
OTHERS = """gpu.func @idle() kernel { gpu.return }
gpu.func @bytes(%a: vector<2x3xf32>, %b: vector<3xui32>, %c: vector<8xi4>, %d: vector<16xi1>, %e: vector<3xindex>) kernel { gpu.return }
llvm.func @referenced(%pair: !llvm.ptr<4> {llvm.byref = !llvm.struct<(i32, i32)>}) attributes {gpu.kernel} { llvm.return }
llvm.func @unaligned(%n: i32, %pair: !llvm.ptr<4> {llvm.byref = !llvm.struct<(i32, i32)>}) attributes {gpu.kernel} { llvm.return }
"""
SHAPES = kernel(
    f"%rows: memref<?x3x?xf32>, %view: {VIEW}, %count: index, %flag: i1, %lanes: vector<3xf32>, %small: i8",
    "",
    name="shapes",
).replace("}\n\n}", "}\n" + OTHERS + "}")
TILE = """gpu.module @kernels {
  gpu.func @tile(%data: memref<8x8xf64>, %by: f64) workgroup(%shared: memref<48xf64, #gpu.address_space<workgroup>>)
      kernel attributes {known_block_size = array<i32: ${wave_size}, 2, 1>} {
    %t = gpu.thread_id x
    %u = gpu.thread_id y
    memref.store %by, %shared[%t] : memref<48xf64, #gpu.address_space<workgroup>>
    gpu.barrier
    %x = memref.load %shared[%u] : memref<48xf64, #gpu.address_space<workgroup>>
    memref.store %x, %data[%u, %u] : memref<8x8xf64>
    gpu.return
  }
}"""
AWKWARD = ["class", "int", "N", "errno", "stream", "a.b", "a_b", "x_size0", "int64_t", "_Bool", "rocdl_packed", "NULL", "defined", "0", "arg13", "$"]  # fmt: skip
LAUNCHED = """func.func @host(%unused: f32, %out: memref<?xf32>, %value: f32 loc("given")) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = memref.dim %out, %c0 : memref<?xf32>
  %at = arith.subi %last, %c1 : index
  gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) threads(%g, %h, %i) in (%j = %c1, %k = %c1, %l = %c1) {
    memref.store %value, %out[%at] : memref<?xf32>
    gpu.terminator
  }
  return
}"""
CAPTURED = """func.func private @two() -> (f32, f32)
func.func @host(%out: memref<?xf32>, %n: index) {
  %c1 = arith.constant 1 : index
  %lo, %hi =  // %wrong =
    func.call @two() : () -> (f32, f32)
  scf.for %step = %c1 to %n step %c1 {
    gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) threads(%g, %h, %i) in (%j = %c1, %k = %c1, %l = %c1) {
      %x = arith.subf %hi, %lo : f32
      memref.store %x, %out[%step] : memref<?xf32>
      gpu.terminator
    }
  }
  return
}"""
TENSORS = """func.func @f(%x: memref<64xf32>, %y: memref<64xf32>, %z: memref<8xf32>) {
  linalg.add ins(%x, %x : memref<64xf32>, memref<64xf32>) outs(%y : memref<64xf32>)
  linalg.mul ins(%z, %z : memref<8xf32>, memref<8xf32>) outs(%z : memref<8xf32>)
  return
}"""
SETTINGS = """[output]
header = true
[kernel.shapes.matrix]
index-bitwidth = [32, 64]
[kernel.tile]
kernel-bare-ptr-calling-convention = true
[kernel."gemm.a".chip.gfx1100]
source = "other.mlir"
[kernel.tensors]
pipeline = "linalg"
"""
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"]
C, CXX = ["gcc", "-xc", "-std=c11"], ["g++", "-xc++", "-std=c++11"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("headers"))
    awkward = kernel("%x: memref<?xf32>, " + ", ".join(f"%{name}: i32" for name in AWKWARD), "")
    space.project(more=SETTINGS, shapes=SHAPES, awkward=awkward, launched=LAUNCHED, captured=CAPTURED, tensors=TENSORS)
    space.write("kernels/tile.mlir.in", TILE)
    space.write("kernels/gemm-a.mlir", kernel("", ""))
    space.write("kernels/gemm_a.mlir", kernel("", "", name="b_c") + kernel("", "", module="kernels_b", name="c"))
    space.write("kernels/gemm.mlir", kernel("%n: i32", "", module="a_kernels", name="b_c"))
    space.write("kernels/gemm.a.mlir", kernel("%scale: f8E4M3FNUZ, %x: memref<4xf16>, %y: memref<4xf16>", ""))
    space.write("other.mlir", kernel("%scale: f8E4M3FN, %y: memref<4xbf16>, %x: memref<4xf16>", ""))
    space.said = space.build(env={"ROCDL_BUILD_CACHE": str(space.root / "cache")}).err
    return space


def compiled(built, compiler, *arguments):
    hip_flags = ["-D__HIP_PLATFORM_AMD__", "-isystem", hip_prefix() / "include"]
    command = [tool(compiler[0]), *compiler[1:], *STRICT, *hip_flags, "-I", built.out, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def run_program(built, space, hip, compiler, text, *more):
    space.write("main.c", text)
    compiled(built, compiler, "main.c", *more, "-xnone", hip.library, "-o", "main")
    return subprocess.run(["./main"], check=True, capture_output=True, text=True).stdout.splitlines()


def arguments_of(space, name, module, function):
    return space.manifest()["kernels"][name]["targets"]["gfx942"]["modules"][module]["arguments"][function]


def names_of(*place):
    return [argument["name"] for argument in arguments_of(*place)]


def test_the_manifest_has_each_arguments_name_type_and_shape(built):
    assert arguments_of(built, "shapes.index-bitwidth-32", "kernels", "shapes")[:3] == [
        {"name": "rows", "type": "memref<?x3x?xf32>", "element": "f32", "shape": [None, 3, None]},
        {"name": "view", "type": VIEW, "element": "f32", "shape": [None, 4]},
        {"name": "count", "type": "index", "element": None, "shape": None},
    ]
    assert names_of(built, "tile", "kernels", "tile") == ["data", "by"]
    assert names_of(built, "awkward", "kernels", "main") == [
        "x",
        *("arg14" if name == "0" else name for name in AWKWARD),
    ]


def test_an_outlined_kernel_has_the_names_of_what_it_captures(built):
    assert names_of(built, "launched", "host_kernel", "host_kernel") == ["given", "out", "at"]
    assert names_of(built, "captured", "host_kernel", "host_kernel") == ["hi", "lo", "out", "step"]
    assert names_of(built, "tensors", "f_kernel", "f_kernel") == ["x", "y"]
    assert names_of(built, "tensors", "f_kernel_0", "f_kernel") == ["z"]


@pytest.mark.parametrize("compiler", [C, CXX, ["clang-22", "-xc"], ["clang++-22", "-xc++"]], ids=lambda each: each[0])
def test_all_headers_go_in_one_file_with_hips_before_after_or_never(built, space, compiler):
    ours = "".join(f'#include "{path}"\n' for path in sorted(built.out.glob("*/*.h")))
    theirs, macros = "#include <hip/hip_runtime_api.h>\n", "#include <errno.h>\n#define N 5\n"
    for number, text in enumerate([ours + ours, theirs + ours, ours + theirs]):
        space.write(f"{number}.c", f'{macros}{text}static_assert(N == 5, "");\nint f(void) {{ return errno; }}\n')
    compiled(built, compiler, "-fsyntax-only", "0.c", "1.c", "2.c")


@pytest.mark.parametrize("compiler", [C, CXX], ids=["c", "c++"])
def test_the_headers_own_code_has_no_warnings(built, compiler):
    compiled(built, compiler, "-fsyntax-only", *built.out.glob("[st]*/*.h"))


@pytest.mark.parametrize("compiler", [C, ["clang++-22", "-xc++"]], ids=["c", "c++"])
def test_a_program_that_knows_nothing_of_launch_functions_compiles(built, space, compiler):
    space.write(
        "main.c",
        """#include <assert.h>
        #include <stdalign.h>
        #include <stddef.h>
        #include <stdint.h>
        #define block_x 256
        #define aligned 0
        static int stream, data, clock;
        #ifdef __cplusplus
        namespace one {
        #include "launched/host_kernel.h"
        }
        using namespace one;
        #endif
        #include "tile/kernels.h"
        #include "gemm.a/kernels.h"
        #include "gemm_a/kernels_b.h"
        static_assert(sizeof(gemm_a_kernels_main_args) > 1 && sizeof(gemm_a_kernels_b_c_args) && block_x == 256, "");
        int main(void) {
        #define ROCDL_BUILD_NO_LAUNCH
        #include "awkward/kernels.h"
          return stream + data + clock + (awkward_kernels_bundle[0] != '_') + (gemm_a_kernels_bundle[0] != '_');
        }""",
    )
    compiled(built, compiler, "main.c", "-o", "main")
    subprocess.run(["./main"], check=True)


def test_what_differs_between_the_targets_sources_is_said(built):
    assert re.findall("warning: one header serves all targets of 'kernels::main', but (.*)", built.said) == [
        "argument 1 holds f16 on gfx942, bf16 on gfx1100",
        "argument 1 is %x on gfx942, %y on gfx1100",
        "argument 2 is %y on gfx942, %x on gfx1100",
    ]
    assert "argument 0 holds f8E4M3FNUZ on gfx942, f8E4M3FN on gfx1100" in (built.out / "gemm.a/kernels.h").read_text()


def test_a_memref_that_lies_otherwise_on_one_target_is_said(space):
    more = """[output]\nheader = true
    [kernel.k]\nkernel-bare-ptr-calling-convention = true
    chip.gfx1100 = { source = "other.mlir", index-bitwidth = 32, pack-sub-byte = true }
    """
    alike = "%a: memref<8xi4>, %b: memref<8xindex>, %c: memref<8xi8>"
    space.write("other.mlir", kernel(f"{alike}, %d: memref<4x8xf32, strided<[1, 4], offset: 16>>", ""))
    said = space.project(more=more, k=kernel(f"{alike}, %d: memref<4x8xf32>", "")).build().err
    assert re.findall("warning: one header serves all targets of 'kernels::main', but (.*)", said) == [
        "argument 0 holds i4 on gfx942, packed i4 on gfx1100",
        "argument 1 holds 64-bit index on gfx942, 32-bit index on gfx1100",
        "argument 3 has the default layout on gfx942, strided<[1, 4], offset: 16> on gfx1100",
    ]


def test_vectors_come_as_their_lanes_and_a_byref_as_its_bytes(built, space, hip):
    hip.install(APPLICATION_KERNELS)
    program = """#include <hip/hip_runtime_api.h>
    #include "shapes.index-bitwidth-32/kernels.h"
    #define LAUNCH(name, ...) shapes_index_bitwidth_32_kernels_##name##_launch(1, 1, 1, 1, 1, 1, 0, NULL, __VA_ARGS__)
    int main(void) {
      const float a[] = {1, 2, 3, 4, 5, 6};
      const uint32_t b[] = {7, 8, 9};
      const int8_t c[] = {1, -2, 3, 4, 5, 6, 7, -8};
      const uint8_t d[16] = {1, 0, 2, [15] = 1}, pair[] = {11, 0, 0, 0, 22, 0, 0, 0};
      const int64_t e[] = {-1, 2, 3}, wide[] = {0, 0, 1LL << 31};
      assert(LAUNCH(bytes, a, b, c, d, wide) == hipErrorInvalidValue);
      return LAUNCH(bytes, a, b, c, d, e) || LAUNCH(referenced, pair) || hipDeviceSynchronize();
    }"""
    wanted = struct.pack("<3f4x3f4x3I4xIH10x3i4x", *range(1, 10), 0x876543E1, 0x8005, -1, 2, 3)
    assert run_program(built, space, hip, C, program) == [wanted.hex(), "11 22"]


@pytest.mark.parametrize("compiler", [C, ["g++", "-xc++"]], ids=["c", "c++"])
def test_a_view_that_reaches_past_a_narrow_index_is_refused(built, space, hip, compiler):
    hip.install(APPLICATION_KERNELS)
    program = """#include <hip/hip_runtime_api.h>
    #include "shapes.index-bitwidth-32/kernels.h"
    static int is_refused(int64_t rows, int64_t stride, int64_t offset) {
      const float lanes[] = {0, 0, 0};
      return hipErrorInvalidValue == shapes_index_bitwidth_32_kernels_shapes_launch(
          1, 1, 1, 1, 1, 1, 0, NULL, NULL, 1, 1, NULL, rows, stride, offset, 0, 0, lanes, 0);
    }
    int main(void) {
      const int64_t half = 1 << 30;
      assert(is_refused(3, half - 3, 0) && !is_refused(3, half - 4, 1) && is_refused(3, half - 4, 2));
      assert(is_refused(3, -half, -1) && !is_refused(3, -half, 0) && !is_refused(0, half, 2 * half - 1));
      return 0;
    }"""
    run_program(built, space, hip, compiler, program)


@pytest.mark.parametrize("function", ["gpu.func @k(%s) kernel { gpu.return }", "func.func @k(%s) attributes {gpu.kernel} { return }"])  # fmt: skip
def test_a_byref_that_mlir_would_drop_is_refused(space, function):
    source = "gpu.module @m {\n" + function % "%n: i32, %p: !llvm.ptr<4> {llvm.byref = i64}" + "\n}"
    said = space.project(["gfx942"], k=source).build(status=1).err
    assert "k.mlir:2:1: error: MLIR drops the `llvm.byref` of argument 1" in said


def test_python_takes_the_lanes_of_a_narrow_index_as_int64(built, hip, capfd):
    hip.install(APPLICATION_KERNELS)
    kernels = load_kernels(built.out, "shapes.index-bitwidth-32", on="gpu")
    others = [np.zeros((2, 3), "f"), np.zeros(3, np.uint32), np.zeros(8, np.uint8), np.zeros(16, bool)]
    kernels.launch("bytes", *others, np.array([-1, 2, 3], np.int64))
    assert capfd.readouterr().out.strip().endswith(struct.pack("<3i4x", -1, 2, 3).hex())
    with pytest.raises(ConfigError, match="do not fit in an index of 32 bits"):
        kernels.launch("bytes", *others, np.array([0, 0, 2**31], np.int64))


def test_python_passes_a_byref_as_its_bytes_and_refuses_what_an_index_cannot_hold(built, hip, capfd):
    hip.install(APPLICATION_KERNELS)
    kernels = load_kernels(built.out, "shapes.index-bitwidth-32", on="gpu")
    kernels.launch("referenced", np.array([11, 22], np.int32))
    assert capfd.readouterr().out == "11 22\n"
    with pytest.raises(ConfigError, match="a contiguous NumPy array of 8 bytes"):
        kernels.launch("referenced", np.zeros(1, np.int32))
    rows, lanes = np.zeros((1, 3, 1), np.float32), np.zeros(3, np.float32)
    for count, stride, what in [(2**31, 8, ""), (0, 2**31, "the stride "), (0, 2**30 - 3, "an element's position ")]:
        view = np.lib.stride_tricks.as_strided(rows, (3, 4), (4 * stride, 8))
        with pytest.raises(ConfigError, match=f": {what}{2**31} does not fit in an index of 32 bits"):
            kernels.launch("shapes", rows, view, count, True, lanes, 0)


def test_no_two_kernels_share_a_name_and_the_plain_ones_stay(built):
    found = r'^#define (ROCDL_BUILD_\w+_H(?= )|\w+_name(?= "))|^extern const unsigned char (\w+)'
    names = ["".join(each) for path in built.out.glob("*/*.h") for each in re.findall(found, path.read_text(), re.M)]
    assert len(names) == len(set(names)) == 3 * 13 + 8
    assert {
        "ROCDL_BUILD_gemm_a_kernels_H",
        "shapes_index_bitwidth_32_kernels_shapes_name",
        "tensors_f_kernel_0_f_kernel_name",
    } <= set(names)
    assert "gemm_a_kernels_b_c_name" in (built.out / "gemm_a/kernels.h").read_text()


@pytest.mark.parametrize(
    ("included", "size"), [(["gemm/a_kernels"], 4), (["gemm/a_kernels", "gemm_a/kernels"], 1), (["gemm_a/kernels", "gemm/a_kernels"], 1)]
)  # fmt: skip
def test_a_plain_name_works_unless_another_kernel_has_it(built, space, included, size):
    uses = f'static_assert(sizeof(gemm_a_kernels_b_c_args) == {size} && sizeof gemm_a_kernels_bundle, "");\n'
    space.write("main.c", "".join(f'#include "{name}.h"\n' for name in included) + uses)
    compiled(built, C, "-fsyntax-only", "main.c")


def test_another_builds_header_of_the_same_names_is_an_error(built, space):
    space.write("gemm_a.mlir", kernel("%n: i32", ""))
    space.run("compile", "gemm_a.mlir", "--chip", "gfx942", "--emit", "header", "-o", "other", "-j", "1")
    space.write("main.c", f'#include "{built.out}/gemm_a/kernels.h"\n#include "other/gemm_a/kernels.h"\n')
    done = subprocess.run([tool("gcc"), "-fsyntax-only", "main.c"], capture_output=True, text=True)
    assert done.returncode and "a header from another build has the same names" in done.stderr


@pytest.mark.parametrize("compiler", [C, CXX], ids=["c", "c++"])
def test_a_launch_takes_plain_pointers_and_sizes_in_each_convention(built, space, hip, compiler):
    hip.install(APPLICATION_KERNELS, devices=["gfx942:sramecc+:xnack-", "gfx1100"])
    program = """#include <hip/hip_runtime_api.h>
    #include <stdio.h>
    #include "shapes.index-bitwidth-32/kernels.h"
    #include "shapes.index-bitwidth-64/kernels.h"
    #include "tile/kernels.h"
    #define SHAPES(bits, first, count) shapes_index_bitwidth_##bits##_kernels_shapes_launch( \\
      bits, 2, 3, 4, 5, 6, 7, NULL, (float *)16, first, 5, (float *)32, 6, 100, 9, count, 4, lanes, -3)
    #define TILE(x) tile_kernels_tile_launch(1, 1, 1, x, 2, 1, 0, NULL, (double *)64, 0.5)
    static void say(hipError_t status) { printf("%d\\n", status ? status : hipDeviceSynchronize()); }
    int main(void) {
      const float lanes[] = {1, 2, 3};
      say(SHAPES(32, 2, -8)); say(SHAPES(64, 1 << 30, 1LL << 40)); say(TILE(tile_kernels_tile_block_x_gfx942));
      assert(SHAPES(32, 1 << 30, 0) == hipErrorInvalidValue && SHAPES(32, 2, 1LL << 31) == hipErrorInvalidValue);
      assert(SHAPES(64, -1, 0) == hipErrorInvalidValue && TILE(32) == hipErrorInvalidConfiguration);
      assert(!hipSetDevice(1) && TILE(64) == hipErrorInvalidConfiguration && !TILE(32));
      printf("%d %d %d\\n", tile_kernels_tile_lds, tile_kernels_tile_max_block_size, tile_kernels_tile_block_x_gfx1100);
    }"""
    assert run_program(built, space, hip, compiler, program) == [
        "16 16 0 2 3 5 15 5 1, 32 32 9 6 4 100 2, -8 1 1 2 3 -3", "0",
        f"16 16 0 {2**30} 3 5 15 5 1, 32 32 9 6 4 100 2, {2**40} 1 1 2 3 -3", "0",
        "64 0.5", "0",
        "384 64 32",
    ]  # fmt: skip
    assert hip.calls("hipModuleLaunchKernel")[0] == "shapes grid 32 2 3 block 4 5 6 lds 7"


@pytest.mark.parametrize("flags", [[], ["-O2", "-flto"]], ids=["plain", "lto"])
def test_a_bundle_is_there_once_and_is_loaded_once_for_each_device(built, space, hip, flags):
    hip.install(APPLICATION_KERNELS, devices=["gfx942", "gfx1100", "gfx90a"])
    header, idle = '#include "shapes.index-bitwidth-64/kernels.h"', "shapes_index_bitwidth_64_kernels_idle_launch"
    space.write("other.cpp", f'{header}\nextern "C" int other() {{ return {idle}(1, 1, 1, 1, 1, 1, 0, nullptr); }}')
    compiled(built, CXX, *flags, "-c", "other.cpp")
    program = f"""{header}
    #include <hip/hip_runtime_api.h>
    #include <pthread.h>
    #include <stdio.h>
    int other(void);
    static void *work(void *device) {{
      assert(!hipSetDevice((int)(size_t)device));
      for (int i = 0; i < 20; i++) assert(!other() && !{idle}(1, 1, 1, 1, 1, 1, 0, NULL));
      return NULL;
    }}
    int main(void) {{
      pthread_t threads[8];
      for (size_t i = 0; i < 8; i++) pthread_create(threads + i, NULL, work, (void *)(i % 2));
      for (size_t i = 0; i < 8; i++) pthread_join(threads[i], NULL);
      assert(!hipSetDevice(2) && other() == hipErrorNoBinaryForGpu && other() == hipErrorNoBinaryForGpu);
    }}"""
    run_program(built, space, hip, C, program, *flags, "-pthread", "-xnone", "other.o")
    assert sorted(hip.calls("hipModuleLoadData")) == ["device 0 mach 0x4c", "device 1 mach 0x41"]
    assert (len(hip.calls("hipModuleGetFunction")), len(hip.calls("hipModuleLaunchKernel"))) == (2, 320)
    bundle = (built.out / "shapes.index-bitwidth-64/kernels.hipfb").read_bytes()
    assert (space.root / "main").read_bytes().count(bundle) == 1


def test_two_kernels_of_the_same_bytes_are_loaded_apart(space, hip):
    """So that each has its own globals."""
    hip.install(APPLICATION_KERNELS, devices=["gfx942"])
    idle = kernel("", "", name="idle")
    space.project(["gfx942"], "[output]\nheader = true", left=idle, right=idle).build()
    launches = [f"{name}_kernels_idle_launch(1, 1, 1, 1, 1, 1, 0, NULL)" for name in ("left", "right") * 2]
    includes = '#include "left/kernels.h"\n#include "right/kernels.h"\n'
    run_program(space, space, hip, C, f"{includes}int main(void) {{ return {' || '.join(launches)}; }}")
    assert len(hip.calls("hipModuleLoadData")) == 2
    assert (space.root / "main").read_bytes().count((space.out / "left/kernels.hipfb").read_bytes()) == 1


def test_a_new_name_reaches_the_header_with_no_back_end_run(space, tmp_path):
    space.project(["gfx942"], "[output]\nheader = true", **{"a-b": LAUNCHED}).build()
    space.write("kernels/a-b.mlir", LAUNCHED.replace("%out", "%result"))
    assert space.build().runs == 0
    assert "float *result, int64_t result_size0" in (space.out / "a-b/host_kernel.h").read_text()
    assert names_of(space, "a-b", "host_kernel", "host_kernel")[1] == "result"
    space.write("kernels/a_b.mlir", LAUNCHED)
    assert space.build().runs == 0
    assert "char a_b_host_kernel_bundle" not in (space.out / "a-b/host_kernel.h").read_text()
    assert tree(space.out) == space.clean_build(tmp_path / "clean")
