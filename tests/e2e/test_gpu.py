"""on="gpu", against HIP's headers, a stand-in compiled with them, and the real runtime with no device."""

import ctypes
import gc
import os
import struct
import subprocess
import sys

import numpy as np
import pytest
from hip_support import compile_with_hip, hip, hip_prefix  # noqa: F401
from support import Workspace, output_of

from rocdl_build import ConfigError, KernelFault, load_kernels
from rocdl_build.loading import read_runnable
from rocdl_build.runtime.device import Launch
from rocdl_build.runtime.hip import HipDevice, api, library

# ruff: noqa: F811

STRIDED = "memref<?xf32, strided<[?], offset: ?>>"
SOURCE = f"""
gpu.module @kernels {{
  gpu.func @axpy(%a: f32, %x: {STRIDED}, %y: {STRIDED}) kernel {{
    %i = gpu.global_id x
    %u = memref.load %x[%i] : {STRIDED}
    %v = memref.load %y[%i] : {STRIDED}
    %w = math.fma %a, %u, %v : f32
    memref.store %w, %y[%i] : {STRIDED}
    gpu.return
  }}
  gpu.func @scalars(%a: i8, %b: f64, %c: i16, %d: vector<3xf32>, %e: i1, %out: memref<7xf64>) kernel {{ gpu.return }}
  gpu.func @addresses(%a: memref<?xi8>, %b: memref<?xi8>, %out: memref<2xi64>) kernel {{ gpu.return }}
  gpu.func @shifted(%x: memref<4xf32, strided<[1], offset: 5000>>) kernel {{ gpu.return }}
  gpu.func @scribble(%x: {STRIDED}) kernel {{ gpu.return }}
}}
gpu.module @more {{
  gpu.func @idle() kernel attributes {{known_block_size = array<i32: 4, 3, 2>}} {{ gpu.return }}
}}
"""
IMITATIONS = """
KERNEL(axpy) {
  auto a = dispatch.next<float>();
  auto x = dispatch.memref<float>(), y = dispatch.memref<float>();
  for (int i = 0; i < dispatch.threads(); i++) y[i] += a * x[i];
}
KERNEL(scalars) {
  struct alignas(16) Three { float x, y, z; };
  double a = dispatch.next<int8_t>(), b = dispatch.next<double>(), c = dispatch.next<int16_t>();
  auto d = dispatch.next<Three>();
  double e = dispatch.next<bool>();
  auto out = dispatch.memref<double>();
  double values[] = {a, b, c, d.x, d.y, d.z, e};
  for (int i = 0; i < 7; i++) out[i] = values[i];
}
KERNEL(addresses) {
  auto a = dispatch.memref<char>(), b = dispatch.memref<char>();
  auto out = dispatch.memref<char *>();
  out[0] = a.aligned, out[1] = b.aligned;
}
KERNEL(shifted) {
  auto x = dispatch.memref<float>();
  for (int i = 0; i < 4; i++) at(x.aligned, 5000 + i) += 1;
}
KERNEL(scribble) {
  auto x = dispatch.memref<float>();
  for (int i = 0; i <= (x.size - 1) * x.stride; i++) at(x.aligned, i) = -1;
}
KERNEL(idle) {}
KERNEL(negate) {
  auto x = dispatch.next<float *>();
  for (int i = 0, count = dispatch.next<int32_t>(); i < count; i++) at(x, i) = -at(x, i);
}
"""
TARGETS = "gfx942,gfx90a:xnack+,gfx908:sramecc-,gfx11-generic"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("gpu"))
    space.compile(SOURCE, TARGETS, env={"ROCDL_BUILD_CACHE": str(space.root / "cache")})
    return space.out


@pytest.fixture
def kernels(hip, build):
    hip.install(IMITATIONS)
    return load_kernels(build, "k", chip="gfx942", on="gpu")


@pytest.fixture
def device(hip, build):
    hip.install(IMITATIONS)
    return HipDevice(read_runnable(build, "k", "gfx942"))


def floats(count):
    return np.arange(count, dtype=np.float32)


def refusal(build, chip="gfx942"):
    with pytest.raises(ConfigError) as caught:
        load_kernels(build, "k", chip=chip, on="gpu")
    return caught.value.diagnostic.message


def load_elsewhere(build, **environment):
    """In a new process, since the loader reads its path once and HIP its variables."""
    script = """import sys, rocdl_build
try:
    rocdl_build.load_kernels(sys.argv[1], "k", chip="gfx942", on="gpu")
    print("loaded")
except rocdl_build.ConfigError as error:
    print(error.diagnostic.message)"""
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run([sys.executable, "-c", script, build], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


# The headers

DESCRIBE = r"""
#include <hip/hip_runtime_api.h>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <string>
#include <type_traits>
#if HIP_VERSION_MAJOR >= 6
#undef hipGetDeviceProperties
#include <hip/hip_deprecated.h>
#define hipGetDeviceProperties hipGetDevicePropertiesR0000
#endif

template <class T> std::string spelt() {
  if constexpr (std::is_pointer_v<T>) return spelt<std::remove_cv_t<std::remove_pointer_t<T>>>() + "*";
  else if constexpr (std::is_void_v<T> || std::is_class_v<T>) return "void";
  else if constexpr (std::is_same_v<T, char>) return "char";
  else if constexpr (std::is_floating_point_v<T>) return "f" + std::to_string(8 * sizeof(T));
  else return (std::is_unsigned_v<T> ? "u" : "i") + std::to_string(8 * sizeof(T));
}
// Of the overloads that C++ sees, the C function is the one that is no template and has this many parameters.
template <size_t Count, class R, class... A> std::enable_if_t<sizeof...(A) == Count> signature(R (*)(A...)) {
  ((std::cout << spelt<R>()) << ... << (" " + spelt<A>())) << "\n";
}
template <class P> void layout(hipError_t (*)(P *, int)) {
  std::cout << sizeof(P) << " " << offsetof(P, gcnArchName) << "\n";
}
"""
SPELLINGS = {
    ctypes.c_int: "i32",
    ctypes.c_uint: "u32",
    ctypes.c_size_t: "u64",
    ctypes.c_float: "f32",
    ctypes.c_void_p: "void*",
    ctypes.c_char_p: "char*",
}


def spelt(kind):
    return SPELLINGS.get(kind) or f"{spelt(kind._type_)}*"


def test_every_signature_constant_and_offset_is_as_in_hips_headers(space):
    has_new_layout = (hip_prefix() / "include/hip/hip_deprecated.h").exists()
    layouts = {name: layout for name, layout in api.PROPERTIES.items() if has_new_layout or "R0600" not in name}
    signatures = {name: (ctypes.c_int, *types) for name, types in api.PARAMETERS.items()}
    signatures |= dict.fromkeys(layouts, (ctypes.c_int, *api.PROPERTIES_PARAMETERS))
    signatures |= dict.fromkeys(api.ERROR_TEXTS, (ctypes.c_char_p, ctypes.c_int))
    ours = {f"signature<{len(types) - 1}>({name});": " ".join(map(spelt, types)) for name, types in signatures.items()}
    ours |= {f"layout({name});": f"{size} {offset}" for name, (size, offset) in layouts.items()}
    ours |= {f'std::cout << (intptr_t){name} << "\\n";': str(value) for name, value in api.CONSTANTS.items()}
    # The templates would make names ambiguous. No HIP function is called, so none has to be linked.
    compile_with_hip(
        "-D__HIP_DISABLE_CPP_FUNCTIONS__",
        "-Wl,--unresolved-symbols=ignore-all",
        space.write("describe.cpp", DESCRIBE + "int main() {\n" + "\n".join(ours) + "\n}"),
        "-o",
        "describe",
    )
    assert dict(zip(ours, output_of("./describe").splitlines(), strict=True)) == ours


# Finding a runtime and a device


def test_the_real_runtime_has_every_function_and_says_that_there_is_no_device(build):
    # conda-forge's build needs its own libstdc++, and NumPy would load the system's first.
    prefix = hip_prefix()
    message = load_elsewhere(build, ROCM_PATH=prefix, LD_LIBRARY_PATH=prefix / "lib", HIP_VISIBLE_DEVICES="-1")
    assert message.startswith("the HIP runtime finds no GPU: hipGetDeviceCount returned hipErrorNoDevice (")
    assert message.endswith("check the amdgpu driver, your access to /dev/kfd, and HIP_VISIBLE_DEVICES")


def test_no_library(build, monkeypatch):
    monkeypatch.setattr(library, "_NAMES", ("libabsent.so",))  # this machine may have the real one
    monkeypatch.setenv("ROCM_PATH", "/nowhere")
    assert refusal(build) == (
        "running on a GPU needs the HIP runtime, and there is no libabsent.so under ROCM_PATH (/nowhere), on the "
        "loader's path or under /opt/rocm; install ROCm, or set ROCM_PATH or ROCDL_BUILD_HIP_LIBRARY"
    )


@pytest.mark.parametrize(
    ("name", "cause"), [("/nowhere/hip.so", "No such file"), ("libm.so.6", "undefined symbol: hip")]
)
def test_a_named_library_that_will_not_do(build, monkeypatch, name, cause):
    monkeypatch.setenv("ROCDL_BUILD_HIP_LIBRARY", name)
    message = refusal(build)
    assert message.startswith("ROCDL_BUILD_HIP_LIBRARY names no usable HIP runtime") and cause in message


def test_a_damaged_library_is_not_called_missing(build, space, monkeypatch):
    damaged = space.write("rocm/lib/libamdhip64.so.6", "not a library")
    monkeypatch.setenv("ROCM_PATH", str(space.root / "rocm"))
    assert refusal(build).startswith(f"the HIP runtime {damaged} cannot be used: ")


@pytest.mark.parametrize(("variable", "folder"), [("ROCM_PATH", ""), ("LD_LIBRARY_PATH", "lib")])
def test_the_library_is_found(hip, build, variable, folder):
    hip.install(IMITATIONS)
    environment = {"ROCDL_BUILD_HIP_LIBRARY": "", "ROCM_PATH": "", variable: hip.prefix / folder}
    assert load_elsewhere(build, **environment) == "loaded"
    assert hip.calls("hipModuleLoadData") == ["device 0 mach 0x4c"] * 2


def test_hip_5_has_other_properties(hip, build):
    hip.install(IMITATIONS, as_hip_5=True)
    assert load_kernels(build, "k", chip="gfx942", on="gpu").chip == "gfx942"
    assert hip.calls("hipGetDeviceProperties") == ["0"]


@pytest.mark.parametrize(
    ("target", "gpu", "reason"),
    [
        ("gfx942", "gfx1100", "another chip"),
        ("gfx942", "gfx9999", "another chip"),
        ("gfx90a:xnack+", "gfx90a:sramecc+:xnack-", "and the code needs xnack+"),
        ("gfx908:sramecc-", "gfx908:sramecc+:xnack-", "and the code needs sramecc-"),
        ("gfx11-generic", "gfx1201", "which gfx11-generic does not cover"),
    ],
)
def test_a_device_that_cannot_run_the_target(hip, build, target, gpu, reason):
    hip.install(IMITATIONS, [gpu])
    assert refusal(build, target) == f"no GPU here can run code for {target}: device 0 is {gpu}, {reason}"
    assert not hip.calls("hipModuleLoadData")


@pytest.mark.parametrize(("target", "ordinal"), [("gfx11-generic", 1), ("gfx90a:xnack+", 3)])
def test_the_first_device_that_can_run_the_target_is_used(hip, build, target, ordinal):
    hip.install(IMITATIONS, ["gfx1036", "gfx1151", "gfx90a:sramecc+:xnack-", "gfx90a:sramecc+:xnack+", "gfx1100"])
    load_kernels(build, "k", chip=target, on="gpu").launch("idle", block=(4, 3, 2))
    assert hip.calls("hipModuleLoadData")[0].startswith(f"device {ordinal} ")
    assert hip.current_device() == 0


def test_a_code_object_that_the_runtime_refuses(hip, build):
    hip.install(IMITATIONS).fail("hipModuleLoadData")
    assert refusal(build) == (
        "the HIP runtime cannot load gpu module 'kernels' for gfx942: hipModuleLoadData returned hipErrorOutOfMemory "
        "(the stand-in's error 2); with a ROCm older than 6.3, build with abi = 500"
    )


# Launches


def test_values_go_in_and_come_out(hip, kernels):
    x, y = floats(128), np.ones(128, np.float32)
    seconds = kernels.launch("axpy", 3, x, y, grid=2, block=64)
    assert np.array_equal(y, 3 * floats(128) + 1) and np.array_equal(x, floats(128))
    assert seconds == 0.0015  # by the stand-in's clock


def test_the_launch_has_its_sizes_and_its_module(hip, kernels):
    kernels.launch("idle", grid=(7, 6, 5), block=(4, 3, 2), lds=96)
    assert hip.calls("hipModuleLaunchKernel") == ["idle grid 7 6 5 block 4 3 2 lds 96"]


def test_scalars_lie_where_c_puts_them(kernels):
    out = np.zeros(7)
    kernels.launch("scalars", -5, 0.1, -300, np.float32([1, 2, 3]), True, out)
    assert out.tolist() == [-5, 0.1, -300, 1, 2, 3, 1]


def test_bare_pointers_and_a_narrow_index(hip, space):
    hip.install(IMITATIONS)
    source = "gpu.module @m { gpu.func @negate(%x: memref<4xf32>, %count: index) kernel { gpu.return } }"
    options = "[options]\nindex-bitwidth = 32\nkernel-bare-ptr-calling-convention = true"
    space.project(["gfx942"], options, k=source).build()
    x = floats(4)
    load_kernels(space.out, "k", on="gpu").launch("negate", x, 3)
    assert x.tolist() == [0, -1, -2, 3]


def test_strides_may_be_negative_or_interleaved(kernels):
    both = floats(16)
    expected = both.copy()
    expected[::-2] += 10 * expected[::2]
    kernels.launch("axpy", 10, both[::2], both[::-2], block=8)
    assert np.array_equal(both, expected)


def test_a_static_offset_counts_from_before_the_array(kernels):
    x = floats(4)
    kernels.launch("shifted", x)
    assert x.tolist() == [1, 2, 3, 4]


def test_gaps_and_read_only_arrays_stay_as_they_are(kernels):
    x = floats(7)
    kernels.launch("scribble", x[::3])
    assert x.tolist() == [-1, 1, 2, -1, 4, 5, -1]
    x.flags.writeable = False
    kernels.launch("scribble", x)
    assert x.tolist() == [-1, 1, 2, -1, 4, 5, -1]


def test_copies_overlap_and_are_aligned_as_their_originals(kernels):
    data, out = np.zeros(100, np.int8), np.zeros(2, np.int64)
    kernels.launch("addresses", data[3:60], data[40:], out)
    assert out[1] - out[0] == 37
    assert out[0] != data[3:].ctypes.data and out[0] % 4096 == data[3:].ctypes.data % 4096


def test_an_empty_array_has_an_address(kernels):
    out = np.zeros(2, np.int64)
    kernels.launch("addresses", np.zeros(0, np.int8), np.zeros(0, np.int8), out)
    assert out.all()


def test_a_forbidden_launch_does_not_reach_hip(hip, kernels):
    with pytest.raises(KernelFault, match="a block has 64 threads, and the code object allows 24"):
        kernels.launch("idle", block=64)
    with pytest.raises(KernelFault, match=r"compiled for the block \(4, 3, 2\) alone"):
        kernels.launch("idle", block=24)
    assert not hip.calls("hipModuleLaunchKernel")


def test_a_fault_has_hips_words(kernels):
    y = floats(4)
    with pytest.raises(KernelFault) as caught:
        kernels.launch("axpy", 1, y, y, grid=100, block=64)
    assert str(caught.value.diagnostic) == (
        "k.mlir: error: 'axpy' failed on the GPU: hipDeviceSynchronize returned hipErrorIllegalAddress "
        "(the stand-in's error 700)"
    )
    assert np.array_equal(y, floats(4))


@pytest.mark.parametrize("function", ["hipMalloc", "hipMemcpy", "hipEventRecord", "hipModuleLaunchKernel"])
def test_a_failed_launch_keeps_nothing(hip, kernels, function):
    before = hip.held()
    hip.fail(function)
    with pytest.raises(KernelFault, match=f"{function} returned hipErrorOutOfMemory"):
        kernels.launch("axpy", 1, floats(4), floats(4), block=4)
    assert hip.held() == before


def test_everything_is_given_back(hip, build):
    hip.install(IMITATIONS)
    kernels = load_kernels(build, "k", chip="gfx942", on="gpu")
    kernels.launch("axpy", 1, floats(4), floats(4), block=4)
    assert hip.held() == 2  # the modules
    del kernels
    gc.collect()
    assert hip.held() == 0


# What host code calls


def axpy_from_host(device, a, x, y, count):
    fields = [struct.pack("Q", field) for address in (x, y) for field in (address, address, 0, count, 1)]
    device.launch_from_host(Launch("kernels", "axpy", (1, 1, 1), (count, 1, 1)), [struct.pack("f", a), *fields])


def test_host_code_allocates_fills_and_copies(hip, device):
    x, y, result = device.allocate(32, False), device.allocate(32, False), floats(8)
    device.copy(x, result.ctypes.data, 32)
    device.fill(y, struct.pack("f", 0.5), 8)
    axpy_from_host(device, 2, x, y, 8)
    device.copy(result.ctypes.data, y, 32)
    assert np.array_equal(result, 2 * floats(8) + 0.5)
    device.free(x)
    with pytest.raises(KernelFault, match="freeing memory failed on the GPU: hipFree returned hipErrorInvalidValue"):
        device.free(x)
    assert device.allocate(0, True)
    device.close()
    assert hip.held() == 0


def test_a_long_fill_ends_where_it_should(device):
    values = np.zeros(2**21 + 5, np.int16)
    device.fill(values[1:].ctypes.data, struct.pack("h", 258), values.size - 2)
    assert (values[0], values[-1]) == (0, 0) and (values[1:-1] == 258).all()


def test_host_code_shares_and_registers_memory(hip, device):
    shared, y = device.allocate(16, True), floats(4)
    ctypes.memmove(shared, struct.pack("4f", 1, 1, 1, 1), 16)
    for size in (0, 8, 16):
        device.register(y.ctypes.data, size)
    axpy_from_host(device, 5, shared, device.device_pointer(y.ctypes.data), 4)
    assert y.tolist() == [5, 6, 7, 8]
    device.unregister(y.ctypes.data)
    with pytest.raises(KernelFault, match="hipErrorIllegalAddress"):
        axpy_from_host(device, 5, shared, y.ctypes.data, 4)


def test_arguments_that_do_not_fit_the_code_object(device):
    with pytest.raises(ConfigError, match=r"'idle' takes parameters of \[\] bytes, and its arguments come to \[4\]"):
        device.launch_from_host(Launch("more", "idle", (1, 1, 1), (4, 3, 2)), [b"1234"])


# The commands

PROGRAM = """
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @axpy(%a: f32, %x: memref<?xf32>, %y: memref<?xf32>) kernel { gpu.return }
  }
  func.func @double(%x: memref<?xf32>) {
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %a = arith.constant 1.0 : f32
    gpu.launch_func @kernels::@axpy blocks in (%c1, %c1, %c1) threads in (%c3, %c1, %c1)
        args(%a : f32, %x : memref<?xf32>, %x : memref<?xf32>)
    return
  }
  func.func @main() {
    %c3 = arith.constant 3 : index
    %value = arith.constant 1.25 : f32
    %x = memref.alloc(%c3) : memref<?xf32>
    affine.for %i = 0 to 3 { memref.store %value, %x[%i] : memref<?xf32> }
    %unranked = memref.cast %x : memref<?xf32> to memref<*xf32>
    gpu.host_register %unranked : memref<*xf32>
    %mapped = call @mgpuMemGetDeviceMemRef1dFloat(%x) : (memref<?xf32>) -> memref<?xf32>
    call @double(%mapped) : (memref<?xf32>) -> ()
    // CHECK: [2.5, 2.5, 2.5]
    call @printMemrefF32(%unranked) : (memref<*xf32>) -> ()
    return
  }
  func.func private @mgpuMemGetDeviceMemRef1dFloat(memref<?xf32>) -> memref<?xf32>
  func.func private @printMemrefF32(memref<*xf32>)
}
"""


def test_run_call_and_test_reach_the_gpu(hip, space):
    """The kernel is empty, so only its imitation gives these values."""
    hip.install(IMITATIONS)
    space.project(["gfx942"], '[test.k]\nkernel = "k"', k=PROGRAM)
    assert "[2.5, 2.5, 2.5]" in " ".join(
        space.run("run", "kernels/k.mlir", "--chip", "gfx942", "--on", "gpu").out.split()
    )
    space.run("test", "--on", "gpu")
    x = floats(3)
    load_kernels(space.out, "k", on="gpu").call("double", x)
    assert x.tolist() == [0, 2, 4]
    assert len(hip.calls("hipModuleLaunchKernel")) == 3


@pytest.mark.parametrize("command", [["run", "kernels/k.mlir", "--chip", "gfx942"], ["test"]], ids=["run", "test"])
def test_the_commands_say_that_the_gpu_is_another_chip(hip, space, command):
    hip.install(IMITATIONS, ["gfx1100"])
    done = space.project(["gfx942"], '[test.k]\nkernel = "k"', k=PROGRAM).run(*command, "--on", "gpu", status=2)
    assert "no GPU here can run code for gfx942: device 0 is gfx1100, another chip" in done.err
