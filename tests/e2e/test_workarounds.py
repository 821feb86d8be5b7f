"""Each workaround's fault, shown with the workaround dropped. A failure here means that the step can go."""

import re

import pytest
from support import ROOT, case, kernel, readelf, scale

from rocdl_build.spec import shipped
from rocdl_build.spec.pipeline_loader import load_pipeline

ROW = "memref<4xf32, strided<[2]>>"
DOT = """{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ()>],
  iterator_types = ["reduction", "reduction"]}"""


def mapping(kind, result, body):
    """A kernel that computes %y from %x."""
    arguments = f"%in: memref<?x{kind}>, %out: memref<?x{result}>"
    load, store = f"%x = memref.load %in[%t] : memref<?x{kind}>", f"memref.store %y, %out[%t] : memref<?x{result}>"
    return kernel(arguments, f"{load}\n{body}\n{store}")


FP8 = mapping("vector<4xf8E4M3FN>", "vector<4xf32>", "%y = arith.extf %x : vector<4xf8E4M3FN> to vector<4xf32>")
HOST_MEMSET = "func.func @f(%m: memref<8xf32>, %x: f32) {\ngpu.memset %m, %x : memref<8xf32>, f32\nreturn\n}"
GATHER = f"""%all = arith.constant dense<true> : vector<2xi1>
%none = arith.constant dense<0.0> : vector<2xf32>
%v = vector.gather %a[%t][%at], %all, %none : {ROW}, vector<2xi32>, vector<2xi1>, vector<2xf32> into vector<2xf32>
vector.store %v, %out[%t] : memref<4xf32>, vector<2xf32>"""
PASS_THROUGH = """%m = vector.create_mask %t : vector<2xi1>
%y = vector.mask %m, %x { vector.transfer_read %data[%t], %pad : memref<4xf32>, vector<2xf32> } : vector<2xi1> -> vector<2xf32>
vector.store %y, %data[%t] : memref<4xf32>, vector<2xf32>"""

# The steps to drop, a chip, a source that builds with them, and the error without them.
REFUSED = [
    (["copy-loops"], "gfx942", kernel(f"%a: {ROW}, %b: {ROW}", f"memref.copy %a, %b : {ROW} to {ROW}"), "memrefCopy"),
    (["asserts"], "gfx942", case("assert"), "'llvm.mlir.addressof' op must reference a global"),
    (
        ["contract-operands"],
        "gfx942",
        mapping(
            "vector<2x2xf16>",
            "f32",
            f"%z = arith.constant 0.0 : f32\n%y = vector.contract {DOT} %x, %x, %z : vector<2x2xf16>, vector<2x2xf16> into f32",
        ),
        "vector.contract",
    ),
    (
        ["vector-rows"],
        "gfx942",
        kernel(
            "%a: memref<4x4xf32>, %b: memref<4x4xf32>",
            "%v = vector.load %a[%t, %t] : memref<4x4xf32>, vector<2x2xf32>\nvector.store %v, %b[%t, %t] : memref<4x4xf32>, vector<2x2xf32>",
        ),
        "vector.load was left unlowered",
    ),
    (
        ["atomic-products"],
        "gfx942",
        mapping("f32", "f32", "%y = memref.atomic_rmw mulf %x, %in[%t] : (f32, memref<?xf32>) -> f32"),
        "memref.atomic_rmw",
    ),
    (
        ["vector-folds"],
        "gfx942",
        mapping(
            "vector<2x2xf32>",
            "f32",
            f"%z = arith.constant 1.0 : f32\n%y = vector.contract {DOT[:-1]}, kind = #vector.kind<mul>}} %x, %x, %z : vector<2x2xf32>, vector<2x2xf32> into f32",
        ),
        "vector.contract was left unlowered",
    ),
    (
        ["masked-reads"],
        "gfx942",
        kernel("%data: memref<4xf32>, %pad: f32, %x: vector<2xf32>", PASS_THROUGH),
        "expects only one operation to mask",
    ),
    (
        ["strided-gathers"],
        "gfx942",
        kernel(f"%a: {ROW}, %out: memref<4xf32>", "%at = arith.constant dense<[0, 1]> : vector<2xi32>\n" + GATHER),
        "must have unit stride",
    ),
    (
        ["strided-accesses"],
        "gfx942",
        kernel(f"%a: {ROW}, %x: vector<1xf32>", f"vector.store %x, %a[%t] : {ROW}, vector<1xf32>"),
        "the compiler crashed",
    ),
    (["float-classes"], "gfx942", mapping("f32", "i1", "%y = math.isnormal %x : f32"), "math.isnormal"),
    (["fp8-unpacked"], "gfx1201", FP8, "rocdl.cvt.pk.f32.fp8 is not on this chip"),
    (["fp8-own-ops-first", "fp8-as-gfx12", "fp8-as-gfx12-to-rocdl"], "gfx1170", FP8, "arith.extf was left unlowered"),
    (["reductions"], "gfx942", case("subgroup-reduce"), "gpu.subgroup_reduce"),
    (
        ["private-stack"],
        "gfx942",
        mapping(
            "index",
            "f32",
            "%m = memref.alloca() : memref<999xf32>\n%k = arith.constant 1.0 : f32\n"
            "memref.store %k, %m[%x] : memref<999xf32>\n%y = memref.load %m[%t] : memref<999xf32>",
        ),
        "Cannot select: .* FrameIndex",
    ),
    (["host-streams"], "gfx942", scale() + HOST_MEMSET, "gpu.memset"),
]


@pytest.mark.parametrize(("steps", "chip", "source", "error"), REFUSED, ids=[row[0][0] for row in REFUSED])
def test_what_upstream_cannot_build(space, steps, chip, source, error):
    space.without([], chip, source).build()
    assert re.search(error, space.without(steps, chip, source).build(status=1).err)


def test_without_block_size_limit(space):
    space.without(["block-size-limit"], "gfx942", scale()).build()
    assert re.search(r"max_flat_workgroup_size: +256\n", readelf(space.hsaco("gfx942")))


def test_without_shuffles(space):
    body = "%w = arith.constant 64 : i32\n%y, %ok = gpu.shuffle idx %x, %x, %w : i32"
    space.without(["shuffles"], "gfx1100", mapping("i32", "i32", body), "[options]\nwave-size = 64").build()
    lowered = (space.out / "k/gfx1100/02-device.mlir").read_text()
    assert re.findall(r"rocdl\.(ds_bpermute|permlane|readlane)|amdgcn\.permlane", lowered) == ["ds_bpermute"]


def test_without_private_helpers(space):
    """MLIR cannot inline an affine op into a branch, and LLVM does."""
    helper = """func.func private @helper(%i: index) -> index {
      %j = affine.apply affine_map<(i) -> (i * 3 + 1)>(%i)
      %tile = memref.alloc() : memref<64xindex, 3>
      memref.store %j, %tile[%i] : memref<64xindex, 3>
      %x = memref.load %tile[%j] : memref<64xindex, 3>
      return %x : index
    }"""
    call = "%x = func.call @helper(%t) : (index) -> index memref.store %x, %out[%t] : memref<?xindex>"
    source = kernel("%out: memref<?xindex>, %yes: i1", f"scf.if %yes {{ {call} }}", beside=helper)
    assert "warning" not in space.without([], "gfx942", source).build().err
    assert "used by non-kernel function" in space.without(["private-helpers"], "gfx942", source).build().err


def test_without_plain_symbols(space):
    error = space.without(["plain-symbols"], "gfx942", case("undefined-call")).build(status=1).err
    assert "undefined symbol '_mlir_ciface_helper'" in error


def test_without_library_isa(space):
    space.write("isa.ll", "@__oclc_ISA_version = external addrspace(4) constant i32\n"
        "define i32 @isa() {\n%v = load i32, ptr addrspace(4) @__oclc_ISA_version\nret i32 %v\n}")  # fmt: skip
    body = "%v = func.call @isa() : () -> i32\n%n = gpu.block_dim x\nmemref.store %v, %out[%n] : memref<?xi32>"
    source = kernel("%out: memref<?xi32>", body, beside="func.func private @isa() -> i32")
    space.without(["library-isa"], "gfx90a", source, '[kernel.k]\nlink = "isa.ll"\noutput.assembly = true').build()
    assert hex(10000) in (space.out / "k/gfx90a/kernels.s").read_text()


def test_every_workaround_is_shown():
    marked = {step.name for step in load_pipeline(shipped.PIPELINES / "rocdl.toml").steps.values() if step.workaround}
    tests = "".join(path.read_text() for path in (ROOT / "tests/e2e").glob("test_*.py"))
    own_tests = {name for name in marked if f"def test_without_{name.replace('-', '_')}(" in tests}
    assert marked == own_tests | {step for steps, *_ in REFUSED for step in steps}
