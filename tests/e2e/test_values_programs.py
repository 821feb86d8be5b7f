"""Vectors, memory, and the rest of an ordinary program."""

import numpy as np
import pytest
from running import loaded
from support import case, disassembly, kernel

from rocdl_build import KernelFault

A = np.arange(16, dtype="f4").reshape(4, 4) - 5
B = (np.arange(16, dtype="f4").reshape(4, 4) % 5) - 1
M, V = "memref<4x4xf32>", "vector<4x4xf32>"
LDS = "memref<4x4xf32, #gpu.address_space<workgroup>>"
MATMUL = """{indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
  affine_map<(i, j, k) -> (i, j)>], iterator_types = ["parallel", "parallel", "reduction"]}"""
DOT = """{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ()>],
  iterator_types = ["reduction", "reduction"]}"""
CORNER = np.outer(np.arange(4) < 3, np.arange(4) < 2)

# Each computes %r from the vectors %a and %b. %n is 3 at run time.
VECTORS = {
    "mixed-contract": (
        f"%ha = arith.truncf %a : {V} to vector<4x4xf16>\n%hb = arith.truncf %b : {V} to vector<4x4xf16>\n"
        f"%r = vector.contract {MATMUL} %ha, %hb, %a : vector<4x4xf16>, vector<4x4xf16> into {V}",
        A @ B + A,
    ),
    "integer-contract": (
        f"%ia = arith.fptosi %a : {V} to vector<4x4xi8>\n%z = arith.constant dense<1000> : vector<4x4xi32>\n"
        f"%i = vector.contract {MATMUL} %ia, %ia, %z : vector<4x4xi8>, vector<4x4xi8> into vector<4x4xi32>\n"
        f"%r = arith.sitofp %i : vector<4x4xi32> to {V}",
        A @ A + 1000,
    ),
    "dot": (
        f"%s = vector.contract {DOT} %a, %b, %pad : {V}, {V} into f32\n%r = vector.broadcast %s : f32 to {V}",
        A * 0 + (A * B).sum() + 7,
    ),
    "masked-contract": (
        "%k = vector.create_mask %c4, %c4, %n : vector<4x4x4xi1>\n"
        f"%r = vector.mask %k {{ vector.contract {MATMUL} %a, %b, %a : {V}, {V} into {V} }} : vector<4x4x4xi1> -> {V}",
        A[:, :3] @ B[:3] + A,
    ),
    "shapes": (
        f"%s = vector.shape_cast %a : {V} to vector<2x2x4xf32>\n"
        "%p = vector.transpose %s, [2, 0, 1] : vector<2x2x4xf32> to vector<4x2x2xf32>\n"
        f"%r = vector.shape_cast %p : vector<4x2x2xf32> to {V}",
        A.reshape(2, 2, 4).transpose(2, 0, 1).reshape(4, 4),
    ),
    "masks": (f"%r = arith.select %mask, %a, %b : vector<4x4xi1>, {V}", np.where(CORNER, A, B)),
    "masked-read": (f"%r = vector.transfer_read %as[%c0, %c0], %pad, %mask : {M}, {V}", np.where(CORNER, A, 7)),
    "mask-region": (
        f"%r = vector.mask %mask {{ vector.transfer_read %as[%c0, %c0], %pad : {M}, {V} }} : vector<4x4xi1> -> {V}",
        np.where(CORNER, A, 7),
    ),
    "masked-write": (
        f"vector.transfer_write %a, %bs[%c0, %c0], %mask : {V}, {M}\n%r = vector.transfer_read %bs[%c0, %c0], %pad : {M}, {V}",
        np.where(CORNER, A, B),
    ),
    "read-past-the-edge": (
        f"%r = vector.transfer_read %as[%n, %c2], %pad : {M}, {V}",
        np.pad(A[3:, 2:], ((0, 3), (0, 2)), constant_values=7),
    ),
    "permuted-read": (
        f"%r = vector.transfer_read %as[%c0, %c0], %pad {{permutation_map = affine_map<(i, j) -> (j, i)>}} : {M}, {V}",
        A.T,
    ),
    "column-read": (
        f"%s = vector.transfer_read %as[%c0, %n], %pad {{permutation_map = affine_map<(i, j) -> (i)>}} : {M}, vector<4xf32>\n"
        f"%r = vector.broadcast %s : vector<4xf32> to {V}",
        np.tile(A[:, 3], (4, 1)),
    ),
    "multi-reduction": (
        f"%z = vector.extract %b[0] : vector<4xf32> from {V}\n"
        f"%s = vector.multi_reduction <add>, %a, %z [1] : {V} to vector<4xf32>\n"
        f"%m = vector.multi_reduction <maximumf>, %a, %pad [0, 1] : {V} to f32\n%w = vector.broadcast %m : f32 to vector<4xf32>\n"
        "%r = vector.outerproduct %s, %w : vector<4xf32>, vector<4xf32>",
        np.outer(A.sum(axis=1) + B[0], [10] * 4),
    ),
    "masked-reduction": (
        f"%z = vector.extract %b[0] : vector<4xf32> from {V}\n"
        f"%s = vector.mask %mask {{ vector.multi_reduction <add>, %a, %z [0] : {V} to vector<4xf32> }} : vector<4x4xi1> -> vector<4xf32>\n"
        f"%r = vector.broadcast %s : vector<4xf32> to {V}",
        np.tile((A * CORNER).sum(axis=0) + B[0], (4, 1)),
    ),
    "scan": (
        f"%z = vector.extract %b[0] : vector<4xf32> from {V}\n"
        f"%r, %last = vector.scan <add>, %a, %z {{inclusive = true, reduction_dim = 1 : i64}} : {V}, vector<4xf32>",
        A.cumsum(axis=1),
    ),
    "load-and-slices": (
        f"%s = vector.load %as[%c0, %c2] : {M}, vector<2x2xf32>\n"
        f"%r = vector.insert_strided_slice %s, %b {{offsets = [0, 0], strides = [1, 1]}} : vector<2x2xf32> into {V}",
        np.block([[A[:2, 2:], B[:2, 2:]], [B[2:]]]),
    ),
    "gather": (
        "%i = vector.step : vector<16xindex>\n%at = vector.shape_cast %i : vector<16xindex> to vector<4x4xindex>\n"
        f"%flat = memref.collapse_shape %as [[0, 1]] : {M} into memref<16xf32>\n"
        f"%r = vector.gather %flat[%c0][%at], %mask, %b : memref<16xf32>, vector<4x4xindex>, vector<4x4xi1>, {V} into {V}",
        np.where(CORNER, A, B),
    ),
    "through-lds": (
        f"%w = memref.alloc() : {LDS}\nvector.transfer_write %a, %w[%c0, %c0] : {V}, {LDS}\ngpu.barrier\n"
        f"%r = vector.transfer_read %w[%c0, %n], %pad : {LDS}, {V}",
        np.pad(A[:, 3:], ((0, 0), (0, 3)), constant_values=7),
    ),
    "fma-and-shuffle": (
        f"%f = vector.fma %a, %b, %a : {V}\n%r = vector.shuffle %f, %b [7, 0, 1, 4] : {V}, {V}",
        np.vstack([A * B + A, B])[[7, 0, 1, 4]],
    ),
    "dynamic-row": (
        f"%s = vector.extract %a[%n] : vector<4xf32> from {V}\n%r = vector.insert %s, %b[%c0] : vector<4xf32> into {V}",
        np.vstack([A[3], B[1:]]),
    ),
}
# Each leaves its result in %out.
BUFFERS = {
    "linalg": (
        f"linalg.fill ins(%pad : f32) outs(%out : {M})\nlinalg.matmul ins(%as, %bs : {M}, {M}) outs(%out : {M})",
        A @ B + 7,
    ),
    "strided-copy": (
        f"%from = memref.subview %as[0, 0] [2, 2] [2, 2] : {M} to memref<2x2xf32, strided<[8, 2]>>\n"
        f"%to = memref.subview %out[%c2, 1] [2, 2] [1, 1] : {M} to memref<2x2xf32, strided<[4, 1], offset: ?>>\n"
        "memref.copy %from, %to : memref<2x2xf32, strided<[8, 2]>> to memref<2x2xf32, strided<[4, 1], offset: ?>>",
        np.pad(A[::2, ::2], ((2, 0), (1, 1))),
    ),
    **{
        f"private-{allocate}": (
            f"%p = memref.{allocate}() : {M}\nmemref.copy %as, %p : {M} to {M}\nmemref.store %pad, %p[%n, %t] : {M}\n"
            f"memref.copy %p, %out : {M} to {M}\n" + f"memref.dealloc %p : {M}" * (allocate == "alloc"),
            np.where(np.arange(16).reshape(4, 4) == 12, 7, A),
        )
        for allocate in ("alloc", "alloca")
    },
    "helper": (
        f"%x = func.call @twice(%pad) : (f32) -> f32\nmemref.store %x, %out[%c0, %c0] : {M}",
        np.pad([[14]], (0, 3)),
    ),
    "arithmetic": (
        "%q = arith.ceildivsi %c4, %n : index\n%f = arith.floordivsi %c4, %n : index\n"
        "%i:2 = affine.delinearize_index %n into (2, 2) : index, index\n%j = index.add %f, %i#1\n"
        f"memref.store %pad, %out[%q, %j] : {M}",
        np.pad([[7]], (2, 1)),
    ),
}


def program(body):
    constants = (
        "".join(f"%c{k} = arith.constant {k} : index\n" for k in (0, 2, 4)) + "%pad = arith.constant 7.0 : f32\n"
    )
    helper = "func.func @twice(%x: f32) -> f32 { %y = arith.addf %x, %x : f32\nreturn %y : f32 }"
    return kernel(f"%as: {M}, %bs: {M}, %out: {M}, %n: index", constants + body, beside=helper)


def check(space, body, expected):
    for kernels in loaded(space, program(body), "gfx803,gfx1201"):
        out = np.zeros((4, 4), "f4")
        kernels.launch("main", A.copy(), B.copy(), out, 3, block=(1,))
        np.testing.assert_array_equal(out, expected)
    for kernels in loaded(space, program(body), "gfx942", "--set", "index-bitwidth=32"):
        out = np.zeros((4, 4), "f4")
        kernels.launch("main", A.copy(), B.copy(), out, 3, block=(1,))
        np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("name", VECTORS)
def test_vectors(space, name):
    reads = "".join(f"%{v} = vector.transfer_read %{v}s[%c0, %c0], %pad : {M}, {V}\n" for v in "ab")
    mask, write = (
        "%mask = vector.create_mask %n, %c2 : vector<4x4xi1>\n",
        f"\nvector.transfer_write %r, %out[%c0, %c0] : {V}, {M}",
    )
    check(space, reads + mask + VECTORS[name][0] + write, VECTORS[name][1])


@pytest.mark.parametrize("name", BUFFERS)
def test_buffers(space, name):
    check(space, *BUFFERS[name])


def test_contract_case(space):
    (kernels,) = loaded(space, case("contract"), "gfx942")
    c = B.T.copy()
    kernels.launch("main", A, B, c, block=(1,))
    np.testing.assert_array_equal(c, (A @ B + B.T).T)


def test_affine_loop_case(space):
    (kernels,) = loaded(space, case("affine-loop"), "gfx942")
    values, out = np.arange(64, dtype="f4"), np.zeros((64, 8), "f4")
    kernels.launch("main", values, out, block=64)
    np.testing.assert_array_equal(out, values[:, None].repeat(8, axis=1))


@pytest.mark.parametrize("memory_space", ["#gpu.address_space<workgroup>", "3"])
@pytest.mark.parametrize("name", ["workgroup-alloc", "workgroup-alloca"])
def test_workgroup_buffers_become_lds(space, name, memory_space):
    source = case(name).replace("#gpu.address_space<workgroup>", memory_space)
    for kernels in loaded(space, source, "gfx942,gfx1100"):
        values, out = np.arange(64, dtype="f4"), np.zeros(64, "f4")
        kernels.launch("main", values, out, block=64)
        np.testing.assert_array_equal(out, values[::-1])
    assert space.figures("gfx942")["lds"] == space.figures("gfx1100")["lds"] == 256


def test_more_lds_than_the_chip_has(space):
    source = case("workgroup-alloc").replace("memref<64xf32, #", "memref<20000xf32, #")
    error = space.compile(source, "gfx942,gfx950", status=1).err
    assert "k.mlir:5:5: error" in error and "80000" in error and "65536" in error
    assert space.hsaco("gfx950").exists() and not space.hsaco("gfx942").exists()


@pytest.mark.parametrize("memory_space", ["", ", 3"])
def test_a_dynamic_allocation_is_refused(space, memory_space):
    kind = f"memref<?xindex{memory_space}>"
    body = f"%p = memref.alloc(%t) : {kind}\nmemref.store %t, %p[%t] : {kind}\n%x = memref.load %p[%n] : {kind}\n"
    source = kernel("%n: index", body + 'gpu.printf "%d", %x : index')
    assert "k.mlir:4:6: error: memref.alloc cannot have a dynamic size" in space.compile(source, "gfx942", status=1).err


def test_atomics(space):
    lines = [
        "%i = arith.index_cast %t : index to i32",
        "%x = arith.sitofp %i : i32 to f32",
        "%two = arith.constant 2.0 : f32",
    ]
    lines += [f"%c{k} = arith.constant {k} : index" for k in range(5)]
    for k, (kind, operand) in enumerate([("addf", "x"), ("maximumf", "x"), ("minnumf", "x"), ("mulf", "two")]):
        lines.append(f"%r{k} = memref.atomic_rmw {kind} %{operand}, %out[%c{k}] : (f32, memref<5xf32>) -> f32")
    lines.append("""%g = memref.generic_atomic_rmw %out[%c4] : memref<5xf32> { ^bb0(%old: f32):
      %new = arith.subf %old, %x : f32
      memref.atomic_yield %new : f32 }""")
    for kernels in loaded(space, kernel("%out: memref<5xf32>", "\n".join(lines)), "gfx803,gfx942,gfx1201"):
        out = np.ones(5, "f4")
        kernels.launch("main", out, block=(8,))
        assert list(out) == [29, 7, 0, 256, -27]


def test_assert_traps_only_the_threads_that_fail(space):
    (kernels,) = loaded(space, case("assert"), "gfx942")
    kernels.launch("main", np.ones(64, "i4"), block=64)
    with pytest.raises(KernelFault, match=r"assertion failed: .*, in block \(0, 0, 0\), thread \(7, 0, 0\)"):
        kernels.launch("main", np.where(np.arange(64) % 30 == 7, -1, 1).astype("i4"), block=64)


def test_amdgpu_ops_and_printf(space):
    body = """%i = arith.index_cast %t : index to i32
    %x = amdgpu.raw_buffer_load %data[%i] : memref<64xf32>, i32 -> f32
    %y = amdgpu.dpp %x %x row_shl(1 : i32) : f32
    amdgpu.lds_barrier
    %fat = amdgpu.fat_raw_buffer_cast %data : memref<64xf32> to memref<64xf32, #amdgpu.address_space<fat_raw_buffer>>
    memref.store %y, %fat[%t] : memref<64xf32, #amdgpu.address_space<fat_raw_buffer>>
    gpu.printf "%d: %f\\n", %i, %y : i32, f32"""
    space.compile(kernel("%data: memref<64xf32>", body), "gfx900,gfx90a,gfx1100,gfx1250")
    for chip in ("gfx900", "gfx90a", "gfx1100"):
        code = disassembly(space.hsaco(chip))
        assert all(word in code for word in ("buffer_load", "row_shl:1", "s_barrier", "buffer_store", "s_sendmsg"))


def test_a_kernel_of_unknown_block_size_takes_1024_threads(space):
    space.compile(case("affine-loop"), "gfx942")
    assert space.figures("gfx942")["max_block_size"] == 1024


def test_iree_dispatch_case(space):
    (kernels,) = loaded(space, case("iree-dispatch"), "gfx942", "--pipeline", "iree-dispatch")
    values, out = np.arange(1024, dtype="f4"), np.zeros(1024, "f4")
    kernels.launch("scale", values, out, np.float32(1.5).view("i4"), grid=(2,), block=64)
    np.testing.assert_array_equal(out, np.where(values < 128, values * 1.5, 0))
    arguments = space.figures("gfx942", module="scale")["arguments"]
    assert [(item["offset"], item["size"]) for item in arguments] == [(0, 8), (8, 8), (16, 4)]


IREE_OFFSETS = """#layout = #hal.pipeline.layout<constants = 2, bindings = [#hal.pipeline.binding<storage_buffer>,
  #hal.pipeline.binding<storage_buffer, "ReadOnly|Indirect">, #hal.pipeline.binding<storage_buffer>], flags = Indirect>
!in = memref<?x4xf32, strided<[4, 1], offset: ?>, #hal.descriptor_type<storage_buffer>>
!out = memref<8xf32, strided<[1], offset: 4>, #gpu.address_space<global>>
func.func @pick() {
  %c16 = arith.constant 16 : index
  %pad = arith.constant 0.0 : f32
  %raw = hal.interface.constant.load layout(#layout) ordinal(0) : i32
  %rows32 = hal.interface.constant.load layout(#layout) ordinal(1) : i32
  %bytes = arith.index_castui %raw : i32 to index
  %rows = arith.index_castui %rows32 : i32 to index
  %offset = util.assume.int %bytes<umin = 0, umax = 64> : index
  %in = hal.interface.binding.subspan layout(#layout) binding(1) alignment(64) offset(%offset) flags(ReadOnly) : !in{%rows}
  %out = hal.interface.binding.subspan layout(#layout) binding(2) offset(%c16) : !out
  %aligned = memref.assume_alignment %out, 4 : !out
  %size = hal.interface.workgroup.size[0] : index
  %count = hal.interface.workgroup.count[1] : index
  %t = gpu.thread_id x
  %zero = arith.subi %t, %t : index
  %row = vector.transfer_read %in[%count, %zero], %pad {in_bounds = [true]} : !in, vector<4xf32>
  %sum = vector.reduction <add>, %row : vector<4xf32> into f32
  %all = gpu.subgroup_reduce add %sum : (f32) -> f32
  gpu.barrier
  memref.store %all, %aligned[%size] : !out
  return
}"""


def test_iree_offsets_dynamic_shapes_and_unused_bindings(space):
    (kernels,) = loaded(space, IREE_OFFSETS, "gfx1100", "--pipeline", "iree-dispatch")
    values, out = np.arange(64, dtype="f4"), np.zeros(12, "f4")
    constants = 32, 5
    kernels.launch("pick", values * 0, values, out, *constants, block=(2,), grid=(1, 3))
    assert list(out) == [0] * 6 + [2 * values[20:24].sum()] + [0] * 5


def test_iree_errors_point_at_the_source(space):
    source = case("iree-dispatch").replace("arith.mulf %x, %factor", "arith.mulf %x, %missing")
    assert "k.mlir:17:23: error" in space.compile(source, "gfx942", "--pipeline", "iree-dispatch", status=1).err


def test_an_iree_executable_with_globals_and_helpers(space):
    space.compile(case("iree-executable"), "gfx942,gfx1100", "--pipeline", "iree-dispatch")
    for chip in ("gfx942", "gfx1100"):
        code = disassembly(space.hsaco(chip, module="d"))
        assert all(word in code for word in ("v_med3_f32", "s_barrier", "buffer_store"))
        assert [item["size"] for item in space.figures(chip, module="d")["arguments"]] == [8, 8, 4]
