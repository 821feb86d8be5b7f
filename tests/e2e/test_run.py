"""Host code: `rocdl-build run`, and `kernels.call`."""

import os
import re
import subprocess
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hosts import IDLE_KERNEL
from support import Workspace, tool

import rocdl_build

CONSTANTS = "%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %c5 = arith.constant 5 : index"
PRINT_F32 = "func.func private @printMemrefF32(memref<*xf32>)"


def launch(body, threads="%c5"):
    return f"""gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %ty, %tz) in (%sx = {threads}, %sy = %c1, %sz = %c1) {{
    {body}
    gpu.terminator
    }}"""


def program(body, beside=IDLE_KERNEL):
    """Its body starts on line 3."""
    return f"func.func @main() {{\n{CONSTANTS}\n{body}\nreturn\n}}\n{beside}\n"


def run(space, source, *arguments, chip="gfx942", **more):
    space.write("src/p.mlir", source)
    return space.run("run", "src/p.mlir", "--chip", chip, "-j", "1", *arguments, **more)


def without_addresses(text):
    return re.sub(r"base@ = 0x[0-9a-f]+", "base@ = _", text)


def line_of(source, text):
    return source[: source.index(text)].count("\n") + 1


def vector_add(register="gpu.host_register %any_in : memref<*xf32> gpu.host_register %any_out : memref<*xf32>"):
    add = """%x = memref.load %mapped[%t] : memref<5xf32>
    %sum = arith.addf %x, %x : f32
    memref.store %sum, %out[%t] : memref<5xf32>"""
    mapped = """%open = memref.cast %in : memref<5xf32> to memref<?xf32>
    %device = call @mgpuMemGetDeviceMemRef1dFloat(%open) : (memref<?xf32>) -> memref<?xf32>
    %mapped = memref.cast %device : memref<?xf32> to memref<5xf32>"""
    body = f"""%in = memref.alloc() : memref<5xf32>
    %out = memref.alloc() : memref<5xf32>
    %value = arith.constant 1.23 : f32
    scf.for %i = %c0 to %c5 step %c1 {{ memref.store %value, %in[%i] : memref<5xf32> }}
    %any_in = memref.cast %in : memref<5xf32> to memref<*xf32>
    %any_out = memref.cast %out : memref<5xf32> to memref<*xf32>
    {register}
    {mapped}
    {launch(add)}
    call @printMemrefF32(%any_out) : (memref<*xf32>) -> ()"""
    return program(
        body, f"{PRINT_F32}\nfunc.func private @mgpuMemGetDeviceMemRef1dFloat(memref<?xf32>) -> memref<?xf32>"
    )


VECTOR_SUM = (
    "Unranked Memref base@ = _ rank = 1 offset = 0 sizes = [5] strides = [1] data = \n"
    "[2.46,  2.46,  2.46,  2.46,  2.46]\n"
)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--pipeline upstream",
        "--set index-bitwidth=32",
        "--set kernel-bare-ptr-calling-convention=true",
    ],
)
def test_an_integration_test_in_llvms_style(space, flags):
    done = run(space, vector_add(), *flags.split())
    assert without_addresses(done.out) == VECTOR_SUM
    assert done.err == "" and os.listdir(space.root) == ["src"]


def test_unregistered_host_memory_is_a_warning(space):
    source = vector_add(register="gpu.host_register %any_in : memref<*xf32>")
    done = run(space, source, "-o", "build", chip="gfx1100")
    assert without_addresses(done.out) == VECTOR_SUM
    assert re.search(rf"^src/p.mlir:{line_of(source, 'memref.store %sum')}:\d+: warning: .*register", done.err, re.M)
    assert done.err.count("warning") == 1 and space.hsaco("gfx1100", "p", "main_kernel").is_file()


def test_host_and_device_print_in_order(space):
    device_print = launch(r'gpu.printf "thread %d\n", %t : index', "%c1")
    body = f"""vector.print str "before\\n"
    {device_print}
    %v = arith.constant dense<[[1.5, 2.0], [3.0, -4.0]]> : vector<2x2xf32>
    vector.print %v : vector<2x2xf32>
    %half = arith.constant 0.5 : bf16
    vector.print %half : bf16
    vector.print %c5 : index"""
    assert run(space, program(body, "")).out == "before\nthread 0\n( ( 1.5, 2 ), ( 3, -4 ) )\n0.5\n5\n"


def test_device_memory_and_async(space):
    add = """%x = memref.load %left[%t] : memref<5xi32>
    %i = arith.index_cast %t : index to i32
    %sum = arith.addi %x, %i : i32
    memref.store %sum, %left[%t] : memref<5xi32>"""
    body = f"""%host = memref.alloc() : memref<5xi32>
    %filled, %value = async.execute -> !async.value<memref<5xi32>> {{
      %buffer = gpu.alloc() : memref<5xi32>
      %minus = arith.constant -2 : i32
      gpu.memset %buffer, %minus : memref<5xi32>, i32
      async.yield %buffer : memref<5xi32>
    }}
    %added = async.execute [%filled] (%value as %left : !async.value<memref<5xi32>>) {{
      {launch(add)}
      gpu.memcpy %host, %left : memref<5xi32>, memref<5xi32>
      gpu.dealloc %left : memref<5xi32>
      async.yield
    }}
    %gate = async.runtime.create : !async.token
    %gated = async.execute [%gate] {{ vector.print str "opened " async.yield }}
    vector.print str "closed "
    async.runtime.set_available %gate : !async.token
    %c2 = arith.constant 2 : index
    %group = async.create_group %c2 : !async.group
    %first = async.add_to_group %added, %group : !async.token
    %second = async.add_to_group %gated, %group : !async.token
    async.await_all %group
    %all = vector.load %host[%c0] : memref<5xi32>, vector<5xi32>
    vector.print %all : vector<5xi32>"""
    done = run(space, program(body, ""))
    assert done.out == "closed opened ( -2, -1, 0, 1, 2 )\n" and done.err == ""


def test_tasks_start_each_other_deeper_than_python_could_nest(space):
    spawn = f"""func.func @spawn(%left: index) {{
      {CONSTANTS}
      %more = arith.cmpi ugt, %left, %c0 : index
      cf.cond_br %more, ^again, ^done
    ^again:
      %next = arith.subi %left, %c1 : index
      %token = async.execute {{ func.call @spawn(%next) : (index) -> () async.yield }}
      return
    ^done:
      vector.print str "done"
      return
    }}"""
    body = "%many = arith.constant 3000 : index call @spawn(%many) : (index) -> ()"
    assert run(space, program(body, spawn + IDLE_KERNEL)).out == "done"


PRINTED = [
    ("F32", "2x2x3xf32", "[[[1.0, 0.1, 1.0e10], [-0.0, 123456.7, 1.0e-5]], [[0x7F800000, 0xFFC00000, 0x7FC00000], [1.0, 2.0, 3.0]]]"),
    ("F64", "3x1xf64", "[[1.0], [2.5], [1234567.0]]"),
    ("F16", "2xf16", "[0.1, 65504.0]"),
    ("BF16", "1x2xbf16", "[[0.1, -3.0]]"),
    ("I8", "2xi8", "[72, 105]"),
    ("I16", "2xi16", "[-7, 300]"),
    ("I32", "i32", "-7"),
    ("I64", "2xi64", "[-9000000000, 1]"),
    ("Ind", "2xindex", "[-1, 1]"),
    ("C32", "2xcomplex<f32>", "[(1.0, -2.0), (0.5, 0.0)]"),
]  # fmt: skip


def test_memrefs_print_as_mlir_runner_prints_them(space):
    runner = Path(tool("mlir-runner-22")).resolve()
    body, beside = [], []
    for suffix, shape, values in PRINTED:
        unranked = "memref<*x" + re.sub(r"^(\d+x)*", "", shape) + ">"
        beside.append(f"memref.global @{suffix} : memref<{shape}> = dense<{values}>")
        beside.append(f"func.func private @printMemref{suffix}({unranked}) attributes {{llvm.emit_c_interface}}")
        body.append(f"""%{suffix} = memref.get_global @{suffix} : memref<{shape}>
        %any{suffix} = memref.cast %{suffix} : memref<{shape}> to {unranked}
        call @printMemref{suffix}(%any{suffix}) : ({unranked}) -> ()""")
    view = "memref<2x2xf32, strided<[1, 3], offset: 1>>"
    beside.append(f"func.func private @printMemref2dF32({view}) attributes {{llvm.emit_c_interface}}")
    beside.append("func.func private @printMemrefShapeF32(memref<*xf32>) attributes {llvm.emit_c_interface}")
    beside.append(
        "func.func private @verifyMemRefF32(memref<*xf32>, memref<*xf32>) -> i64 attributes {llvm.emit_c_interface}"
    )
    body.append(f"""%view = memref.reinterpret_cast %F32 to offset: [1], sizes: [2, 2], strides: [1, 3] : memref<2x2x3xf32> to {view}
    call @printMemref2dF32(%view) : ({view}) -> ()
    call @printMemrefShapeF32(%anyF32) : (memref<*xf32>) -> ()
    %four = memref.alloc() : memref<4xf32>
    %values = arith.constant dense<[1.0, 0x7FC00000, 0x7F800000, 0.0]> : vector<4xf32>
    vector.store %values, %four[%c0] : memref<4xf32>, vector<4xf32>
    %any = memref.cast %four : memref<4xf32> to memref<*xf32>
    %differing = call @verifyMemRefF32(%any, %any) : (memref<*xf32>, memref<*xf32>) -> i64
    vector.print %differing : i64""")
    source = program("\n".join(body), "\n".join(beside))
    lower = [tool("mlir-opt-22"), "--convert-vector-to-llvm", "--convert-to-llvm", "--reconcile-unrealized-casts"]
    lowered = subprocess.run(lower, input=source, capture_output=True, text=True, check=True).stdout
    libraries = [
        f"--shared-libs={runner.parent.parent}/lib/libmlir_{name}_utils.so.22.1" for name in ("runner", "c_runner")
    ]
    command = [runner, "--entry-point-result=void", *libraries]
    reference = subprocess.run(command, input=lowered, capture_output=True, text=True)
    assert reference.returncode == 0, reference.stderr
    done = run(space, source + IDLE_KERNEL)
    assert without_addresses(done.out) == without_addresses(reference.stdout)
    assert re.findall(r"note: (.*)", done.err) == reference.stderr.splitlines() != []


FAULTS = {
    "assert": ('%no = arith.constant false cf.assert %no, "too 100%s big"', "", r":4:\d+: error: assertion failed in host code: too 100%s big"),
    "crash": ("%null = llvm.mlir.zero : !llvm.ptr %x = llvm.load volatile %null : !llvm.ptr -> i32 vector.print %x : i32", "", r": error: the host code crashed while 'main' ran \(Segmentation fault\)"),
    "exit": ("%three = arith.constant 3 : i32 call @exit(%three) : (i32) -> ()", "func.func private @exit(i32)", r": error: the host code called exit\(3\)"),
    "deadlock": ("%never = async.runtime.create : !async.token async.runtime.await %never : !async.token", "", ": error: async.await would never return"),
    "gaps": ("%m = memref.alloc() : memref<8xf32> %view = memref.subview %m[0][4][2] : memref<8xf32> to memref<4xf32, strided<[2]>> %any = memref.cast %view : memref<4xf32, strided<[2]>> to memref<*xf32> gpu.host_register %any : memref<*xf32>", "", ": error: gpu.host_register takes no view with gaps"),
    "kernel": ("%m = gpu.alloc() : memref<4xindex> " + launch("memref.store %t, %m[%t] : memref<4xindex>"), "", r":5:\d+: error: "),
}  # fmt: skip


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_an_error_that_keeps_the_output(space, name):
    body, beside, message = FAULTS[name]
    source = program(f'vector.print str "so far"\n{body}\nvector.print str "not reached"', f"{beside}\n{IDLE_KERNEL}")
    done = run(space, source, status=1)
    assert done.out == "so far" and re.search(f"^src/p.mlir{message}", done.err, re.M), done.err


def test_a_program_that_never_ends_is_stopped(space):
    source = f'func.func @main() {{ vector.print str "so far" cf.br ^again ^again: cf.br ^again }} {IDLE_KERNEL}'
    done = run(space, source, "--timeout", "0.5", status=1)
    assert done.out == "so far" and "src/p.mlir: error: 'main' ran over the time limit of 0.5 s" in done.err


def calling(name, kind):
    body = f"%m = memref.alloc() : memref<4xf32> %cast = memref.cast %m : memref<4xf32> to {kind}\ncall @{name}(%cast) : ({kind}) -> ()"
    return program(body, f"func.func private @{name}({kind})\n{IDLE_KERNEL}")


UNRUNNABLE = {
    "undefined": (calling("print_memref_f32", "memref<*xf32>"), r":4:1: error: .* unknown function 'print_memref_f32'; did you mean 'printMemref"),
    "ranked": (calling("printMemrefF32", "memref<?xf32>"), ":4:1: error: 'printMemrefF32' is declared with other arguments"),
    "no-main": (IDLE_KERNEL, ": error: .* no host function named 'main'"),
    "arguments": (f"func.func @main(%n: i32) {{ return }} {IDLE_KERNEL}", ": error: 'main' must take no arguments"),
}  # fmt: skip


@pytest.mark.parametrize("name", UNRUNNABLE)
def test_what_cannot_run_is_named(space, name):
    source, message = UNRUNNABLE[name]
    done = run(space, source, status=1)
    assert done.out == "" and re.search(f"^src/p.mlir{message}", done.err, re.M), done.err


def test_the_result_of_main_is_printed(space):
    source = f"func.func @main() -> f32 {{ %x = arith.constant 42.0 : f32 return %x : f32 }} {IDLE_KERNEL}"
    assert run(space, source).out == "4.200000e+01\n"


@pytest.mark.parametrize("flags", ["--json", "--until device", "--chip gfx1100", "--timeout 0"])
def test_a_flag_that_cannot_act_is_refused(space, flags):
    done = run(space, program(""), *flags.split(), status=2)
    assert done.out == "" and flags.split()[0] in done.err


@pytest.mark.skipif(os.path.exists("/dev/kfd"), reason="this machine may have a GPU")
def test_a_missing_gpu_is_wrong_configuration(space):
    done = run(space, program('vector.print str "ran"'), "--on", "gpu", status=2)
    assert done.out == "" and "HIP" in done.err


STRIDED = "memref<?xf32, strided<[?], offset: ?>>"
FUNCTIONS = f"""
func.func @scale(%data: {STRIDED}, %factor: f32) {{
  {CONSTANTS}
  %n = memref.dim %data, %c0 : {STRIDED}
  {launch(f"%x = memref.load %data[%t] : {STRIDED} %y = arith.mulf %x, %factor : f32 memref.store %y, %data[%t] : {STRIDED}", "%n")}
  return
}}
func.func @write_then_read(%first: memref<4xi32>, %second: memref<4xi32>) -> i32 {{
  {CONSTANTS}
  %any = memref.cast %first : memref<4xi32> to memref<*xi32>
  gpu.host_register %any : memref<*xi32>
  %seven = arith.constant 7 : i32
  memref.store %seven, %first[%c1] : memref<4xi32>
  %read = memref.load %second[%c0] : memref<4xi32>
  gpu.host_unregister %any : memref<*xi32>
  return %read : i32
}}
func.func @set_first(%values: tensor<?xf32>, %first: f32) -> tensor<?xf32> {{
  {CONSTANTS}
  %buffer = bufferization.to_buffer %values : tensor<?xf32> to memref<?xf32>
  memref.store %first, %buffer[%c0] : memref<?xf32>
  %result = bufferization.to_tensor %buffer restrict : memref<?xf32> to tensor<?xf32>
  return %result : tensor<?xf32>
}}
func.func @reverse(%a: i1, %b: vector<3xf32>, %c: bf16, %d: complex<f64>, %e: i8, %f: memref<2x3xf16>, %g: index)
    -> (index, memref<3x2xf16, strided<[1, 3]>>, i8, complex<f64>, bf16, vector<3xf32>, i1) {{
  %turned = memref.transpose %f (i, j) -> (j, i) : memref<2x3xf16> to memref<3x2xf16, strided<[1, 3]>>
  return %g, %turned, %e, %d, %c, %b, %a : index, memref<3x2xf16, strided<[1, 3]>>, i8, complex<f64>, bf16, vector<3xf32>, i1
}}
func.func @check(%n: index) {{
  {CONSTANTS}
  vector.print %n : index
  %small = arith.cmpi ult, %n, %c5 : index
  cf.assert %small, "n is too large"
  return
}}
func.func @unregistered() -> memref<5xindex> {{
  {CONSTANTS}
  %m = memref.alloc() : memref<5xindex>
  {launch("memref.store %t, %m[%t] : memref<5xindex>")}
  return %m : memref<5xindex>
}}
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("functions"))
    space.compile(FUNCTIONS, "gfx942", env={"ROCDL_BUILD_CACHE": str(space.root / "cache")})
    return rocdl_build.load_kernels(space.out, "k")


def test_a_memref_changes_in_place(kernels):
    data = np.arange(12, dtype=np.float32)
    expected = data.copy()
    expected[10::-3] *= 2.5
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert kernels.call("scale", data[10::-3], 2.5) is None
    np.testing.assert_array_equal(data, expected)


def test_arguments_that_share_memory_still_do(kernels):
    data = np.zeros(5, np.int32)
    assert kernels.call("write_then_read", data[:4], np.broadcast_to(data[1:], 4)) == 7
    assert data.tolist() == [0, 7, 0, 0, 0]


def test_a_read_only_array_is_never_written(kernels):
    data = np.zeros(4, np.int32)
    with pytest.raises(rocdl_build.KernelFault, match="wrote to argument 0, which is a read-only array"):
        kernels.call("write_then_read", np.broadcast_to(data, 4), np.zeros(4, np.int32))
    assert not data.any()


def test_a_tensor_is_a_value(kernels):
    values = np.arange(6, dtype=np.float32)
    assert kernels.call("set_first", values[::2], 9).tolist() == [9, 2, 4]
    assert values.tolist() == [0, 1, 2, 3, 4, 5]


def test_several_results_are_a_tuple(kernels):
    matrix, vector = np.arange(6, dtype=np.float16).reshape(2, 3), np.array([1, 2, 3], np.float32)
    results = kernels.call("reverse", True, vector, 1.5, 2 - 3j, -4, matrix, 2**40)
    expected = (
        np.int64(2**40),
        matrix.T,
        np.int8(-4),
        np.complex128(2 - 3j),
        ml_dtypes.bfloat16(1.5),
        vector,
        np.True_,
    )
    assert [type(result) for result in results] == [type(value) for value in expected]
    for result, value in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, value, strict=True)


def test_a_fault_raises_and_the_next_call_works(kernels, capsys):
    with pytest.raises(rocdl_build.KernelFault, match=rf"k.mlir:{line_of(FUNCTIONS, 'cf.assert')}:3: .*n is too large"):
        kernels.call("check", 5)
    kernels.call("check", 4)
    assert capsys.readouterr().out == "5\n4\n"


def test_a_calls_warning_is_a_python_warning(kernels):
    with pytest.warns(UserWarning, match="register") as caught:
        assert kernels.call("unregistered").tolist() == [0, 1, 2, 3, 4]
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (("scael",), "unknown host function 'scael'; did you mean 'scale'"),
        (("check",), "'check' takes 1 arguments"),
        (("scale", np.zeros(3), 1.0), "argument 0 of 'scale' .* dtype is float64, not float32"),
        (("set_first", np.zeros((1, 1), np.float32), 1.0), r"is tensor<\?xf32>: the array has rank 2"),
    ],
)
def test_a_wrong_call_is_refused_by_name(kernels, call, message):
    with pytest.raises(rocdl_build.ConfigError, match=message):
        kernels.call(*call)


@pytest.mark.parametrize("pipeline", ["rocdl", "upstream"])
def test_bare_pointers(space, pipeline):
    kind = "memref<5xf32>"
    negate = f"%x = memref.load %in[%t] : {kind} %y = arith.negf %x : f32 memref.store %y, %out[%t] : {kind}"
    source = f"""func.func @negate(%in: {kind}, %tag: i32) -> (i32, {kind}) {{
    {CONSTANTS}
    %start = gpu.wait async
    %out, %done = gpu.alloc async [%start] () : {kind}
    gpu.wait [%done]
    {launch(negate)}
    return %tag, %out : i32, {kind}
    }}"""
    bare = [f"--set={side}-bare-ptr-calling-convention=true" for side in ("host", "kernel")]
    space.compile(source, "gfx1100", "--pipeline", pipeline, *bare)
    values = np.arange(1, 6, dtype=np.float32)
    tag, negated = rocdl_build.load_kernels("build", "k").call("negate", values, 3)
    assert (tag, negated.tolist()) == (3, (-values).tolist())
