"""Dialects of other projects: the shipped pipelines that read some, and the message for the rest."""

import numpy as np
from hosts import errors_of, function
from running import loaded
from support import case, disassembly, kernel, scale

POINTER = "!fly.ptr<f32, global>"
GRID = "!fly.memref<f32, global, (?,?):(?,1)>"
COORDINATE = "!fly.int_tuple<(?,?)>"
FLY_CORNER = f"""%row = arith.index_cast %t : index to i32
%column = arith.constant 2 : i32
%at = fly.make_int_tuple(%row, %column) : (i32, i32) -> {COORDINATE}
%x = fly.memref.load(%grid, %at) : ({GRID}, {COORDINATE}) -> f32
%y = math.exp %x : f32
memref.store %y, %out[%t] : memref<3xf32>"""
FLY_LAUNCH = f"gpu.launch_func @dev::@put blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%p : {POINTER})"


def test_fly_pointers_and_layouts(space):
    source = case("fly-dialect") + kernel(f"%grid: {GRID}, %out: memref<3xf32>", FLY_CORNER)
    source += function(f"%p: {POINTER}", FLY_LAUNCH)
    grid = np.linspace(0, 1, 15, dtype=np.float32).reshape(3, 5)
    for kernels in loaded(space, source, "gfx942,gfx1100", "--pipeline", "fly"):
        kernels.launch("put", launched := np.zeros(2, np.float32))
        kernels.call("f", called := np.zeros(2, np.float32))
        assert launched.tolist() == called.tolist() == [1, 0]
        kernels.launch("main", grid, (3, 5, 5), out := np.zeros(3, np.float32), block=3)
        np.testing.assert_allclose(out, np.exp(grid[:, 2]), rtol=1e-6)


def test_a_fly_matrix_atom(space):
    (kernels,) = loaded(space, case("fly-matmul"), "gfx942", "--pipeline", "fly")
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 16, 4)).astype(np.float32)
    kernels.launch("main", a, b, d := np.zeros((16, 16), np.float32), block=64)
    np.testing.assert_array_equal(d, a @ b.T)
    error = space.compile(case("fly-matmul"), "gfx1100", "--pipeline", "fly", status=1).err
    assert "k.mlir:34:5: error" in error and "foreign" not in error


STREAM = """stream.executable private @exe {
  stream.executable.export public @entry workgroups(%n: index) -> (index, index, index) {
    stream.return %n, %n, %n : index, index, index
  }
  builtin.module {
    func.func private @twice(%x: f32) -> f32 {
      %y = arith.addf %x, %x : f32
      return %y : f32
    }
    func.func @entry(%from: !stream.binding, %n: index, %offset: index, %bias: f32, %to: !stream.binding) {
      %zero = arith.constant 0 : index
      %in = stream.binding.subspan %from[%offset] : !stream.binding -> memref<?xf32>{%n}
      %out = stream.binding.subspan %to[%zero] : !stream.binding -> memref<?xf32>{%n}
      %i = stream.dispatch.workgroup.id[0] : index
      %x = memref.load %in[%i] : memref<?xf32>
      %y = func.call @twice(%x) : (f32) -> f32
      %z = arith.addf %y, %bias : f32
      memref.store %z, %out[%i] : memref<?xf32>
      return
    }
  }
}
"""


def test_stream_executables(space):
    source = STREAM + case("iree-stream-executable").replace("@exe", "@other")
    for kernels in loaded(space, source, "gfx942,gfx1100", "--pipeline", "iree-dispatch"):
        kernels.launch("iota", ids := np.zeros(64, np.int32), block=64)
        assert ids.tolist() == list(range(64))
        kernels.launch("entry", np.arange(6, dtype=np.float32), 4, 8, 0.5, out := np.zeros(4, np.float32), grid=4)
        assert out.tolist() == [4.5, 6.5, 8.5, 10.5]


# Ops in the pinned MLIR's spelling, which IREE's MLIR writes in another way.
PINNED = """%z = arith.constant 0 : index
%i = arith.constant 1 : i32
%a = arith.constant dense<1.0> : vector<4xf16>
%c = vector.load %p[%z] {alignment = 16 : i64, nontemporal = true} : memref<4xf32>, vector<4xf32>
%d = amdgpu.mfma 4x4x4 %a * %a + %c {blocks = 16 : i32, cbsz = 1 : i32, abid = 1 : i32} blgp = none
    : vector<4xf16>, vector<4xf16>, vector<4xf32>
%s = vector.extract_strided_slice %d {offsets = [1], sizes = [2], strides = [1]} : vector<4xf32> to vector<2xf32>
%b = memref.alloca() {alignment = 32 : i64} : memref<4xf32>
vector.store %s, %b[%z] : memref<4xf32>, vector<2xf32>
%x = memref.load %b[%z] {nontemporal = true} : memref<4xf32>
%y = amdgpu.dpp %x %x row_shl(1 : i32) {bound_ctrl = true, row_mask = 10 : i32} : f32
amdgpu.raw_buffer_store {boundsCheck = false, indexOffset = 1 : i32} %y -> %p[%i] sgprOffset %i : f32 -> memref<4xf32>, i32"""


def test_a_dispatch_takes_the_pinned_spellings(space):
    head = case("iree-mfma-blocks-in-dict").partition("  %z = ")[0]
    sources = {"iree": f"{head}{PINNED}\nreturn }}", "plain": kernel("%p: memref<4xf32>", PINNED, name="tile")}
    more = '[options]\nkernel-bare-ptr-calling-convention = true\n[kernel.iree]\npipeline = "iree-dispatch"'
    assert not space.project(["gfx942"], more, **sources).build("-j", "1").json["diagnostics"]
    iree, plain = (disassembly(space.hsaco("gfx942", *names)) for names in [("iree", "tile"), ("plain", "kernels")])
    assert "v_mfma_f32_4x4x4_16b_f16" in iree and iree.partition("<tile>")[2] == plain.partition("<tile>")[2]


def test_a_foreign_dialect_is_named_with_its_pipeline(space):
    no_pipeline = "no shipped pipeline reads it"
    cases = {
        "stream": (case("iree-stream-executable"), "stream.executable", "of IREE; the pipeline 'iree-dispatch' reads"),
        "hal": (case("iree-mfma-blocks-in-dict"), "#hal.", "'hal' is a foreign dialect, of IREE"),
        "fly": (case("fly-dialect"), "fly.ptr", "of FlyDSL; the pipeline 'fly' reads"),
        "fly-launch": (case("fly-dialect") + function(f"%p: {POINTER}", FLY_LAUNCH), "fly.ptr", "the pipeline 'fly'"),
        "fly-layouts": (case("fly-matmul"), "fly.", "the pipeline 'fly'"),
        "triton": ("\ntt.func @f() { tt.return }", "tt.func", f"of Triton; {no_pipeline}"),
        "type": ("\nfunc.func private @f(!torch.int)", "!torch", f"of Torch-MLIR; {no_pipeline}"),
        "generic": (kernel("", '"stablehlo.add"() : () -> ()'), "stablehlo", f"of XLA; {no_pipeline}"),
        "nvvm": (kernel("", "nvvm.bar.warp.sync %m : i32").replace("()", "(%m: i32)"), "nvvm", "of NVIDIA's GPUs"),
        "typo": (scale().replace("arith.mulf", "arth.mulf"), "arth", "'arth' is a foreign dialect, or a misspelt one"),
    }
    errors = errors_of(space, {name: source for name, (source, _, _) in cases.items()})
    for name, (_, line, message) in cases.items():
        assert line in errors[name][0] and message in errors[name][1], (name, errors[name])
