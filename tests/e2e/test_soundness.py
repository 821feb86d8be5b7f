"""A green build is a sound binary: each way of going wrong fails, says where, and leaves no code object."""

import re
import shlex

import pytest
from support import case, disassembly, kernel, readelf, scale

from rocdl_build.spec.toolchain import IREE_LIBS, package_folder

LOST_KERNEL = """def rewrite(module, options):
    module.regions[0].blocks[0].operations[0].erase()
"""


def fails(space, source, *arguments, chips="gfx942"):
    """Builds a good kernel first, so that an old code object is there to be left behind."""
    space.compile(scale(), chips)
    error = space.compile(source, chips, *arguments, status=1).err
    assert not [*space.out.rglob("*.hsaco"), *space.out.rglob("*.hipfb")]
    assert space.manifest()["complete"] is False
    return error


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tanh", r"k.mlir:5:5: error: LLVM: .*tanh.* \[gfx942; stage 03-binary\]"),
        ("workgroup-alloca", r"k.mlir:7:15: error: workgroup memory is used and not reserved"),
        ("workgroup-alloc", r"k.mlir:7:15: error: .* undefined symbol 'malloc'"),
        ("undefined-call", r"k.mlir:9:12: error: .* undefined symbol 'helper'"),
        ("affine-loop", r"k.mlir:8:7: error: scf.for was left unlowered on the device \[gfx942; stage 02-device\]"),
        ("clamp-f64", r"k.mlir:8:12: error: .*math.clampf"),
        ("subgroup-reduce", r"k.mlir:8:14: error: failed to legalize operation 'gpu.subgroup_reduce'"),
    ],
)
def test_what_upstream_gets_wrong(space, name, message):
    assert re.search(message, fails(space, case(name), "--pipeline", "upstream"))


def test_an_undefined_call_under_the_default_pipeline(space):
    assert "k.mlir:9:12: error: the code object needs the undefined symbol 'helper'" in fails(
        space, case("undefined-call")
    )


def test_an_abort_leaves_a_reproducer_that_replays(space):
    error = fails(space, case("clamp-vector"), "--pipeline", "upstream", chips="gfx942,gfx90a")
    assert "k.mlir:8:12: error: rocdl.fmed3 cannot be compiled" in error
    assert "the compiler crashed (Aborted): LLVM ERROR: Cannot select" in error
    command = shlex.split(re.search("replay it with: rocdl-build (.*)", error)[1])
    assert "Cannot select" in space.run(*command, status=1).err
    space.compile(case("clamp-vector"), "gfx942,gfx90a")
    assert not list(space.out.rglob("reproducer.json"))


def test_a_stage_that_hangs_is_stopped_and_others_finish(space):
    space.write("hang.py", "def rewrite(op, options):\n    while True: pass\n")
    space.write("p.toml", 'extends = "rocdl"\n[pass.hang]\nrewrite = "hang.py"\nafter = "share"\nwhen.chip = "gfx90a"')
    error = space.project(["gfx90a", "gfx942"], 'pipeline = "p.toml"\ntimeout = 5', k=scale()).build(status=1).err
    assert "time limit of 5 s" in error and "[gfx90a; stage" in error and "rocdl-build replay" in error
    assert space.hsaco("gfx942").exists() and not space.hsaco("gfx90a").exists()


def test_a_host_op_left_unlowered(space):
    host = "func.func @f(%t: tensor<4xf32>) -> index {\n%c = arith.constant 0 : index\n%d = tensor.rank %t : tensor<4xf32>\nreturn %d : index\n}"
    assert "k.mlir:12:1: error: func.func was left unlowered on the host [gfx942; stage 03-binary]" in fails(
        space, scale() + host
    )


@pytest.mark.parametrize("source", ["", "// nothing\n", "func.func @f() { return }", "gpu.module @empty { }"])
def test_a_source_without_a_kernel(space, source):
    assert "error: the source has no kernel" in fails(space, source)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ('[pass.attach-target]\nwith.chip = "gfx1101"', "the code object is for gfx1101"),
        ('[pass.attach-target]\nwith.abi = "500"', "has ABI 500, and 600 was asked for"),
        ('[pass.attach-target]\nwith.features = "+wavefrontsize64"', "is wave64, and wave32 was asked for"),
        ('[pass.attach-target]\nwith.features = "+no-such-thing"', "not a recognized feature"),
        ('[pass.attach-target]\nwith.triple = "amdgcn-amd-amdpal"', "k.mlir:2:1: error"),
        ("[pass.attach-target]\ndrop = true", "attaches 0 targets"),
        ('[pass.again]\nrun = "rocdl-attach-target"\nafter = "attach-target"', "attaches 2 targets"),
        (
            '[pass.lose]\nrewrite = "lose.py"\non = "gpu.module"\nafter = "outline"',
            "the pipeline lost the kernel 'main'",
        ),
    ],
)
def test_a_pipeline_that_builds_something_else(space, change, message):
    space.write("lose.py", LOST_KERNEL)
    space.write("p.toml", f'extends = "rocdl"\n{change}')
    assert message in fails(space, scale(), "--pipeline", "p.toml", chips="gfx1100")


def test_other_targets_finish_and_a_shared_error_is_printed_once(space):
    cdna, others = ["gfx908", "gfx90a", "gfx942", "gfx950"], ["gfx90c", "gfx1030", "gfx1100", "gfx1201"]
    error = space.compile(case("mfma"), ",".join(cdna + others), status=1).err
    (line,) = [line for line in error.splitlines() if "error:" in line]
    assert line.startswith("k.mlir:8:12: error: amdgpu.mfma") and ", ".join(others) in line
    assert sorted(path.parent.name for path in space.out.rglob("*.hsaco")) == cdna
    assert all("v_mfma_f32_16x16x16" in disassembly(space.hsaco(chip)) for chip in cdna)
    assert list(space.manifest()["kernels"]["k"]["targets"]) == cdna


def test_the_matrix_wins_over_a_sources_own_target(space):
    source = scale() + scale("3.0", "second").replace("@second", '@second [#rocdl.target<chip = "gfx900">]')
    assert space.compile(source, "gfx942", "--json").runs == 2
    assert all("gfx942" in readelf(space.hsaco("gfx942", module=name)) for name in ("kernels", "second"))
    assert "gfx900" not in (space.out / "k/gfx942/03-binary.mlir").read_text()


def test_a_module_name_cannot_leave_the_build_folder(space):
    assert "cannot name a file" in fails(space, scale(module='"../../escape"'))


def test_the_environment_changes_nothing(space):
    source = case("tanh")
    space.compile(source, "gfx942")
    plain = space.hsaco("gfx942").read_bytes()
    hostile = {"ROCM_PATH": "/nowhere", "ROCM_HOME": "/nowhere", "LLD_VERSION": "other", "ROCDL_BUILD_CACHE": "second"}
    (space.out / ".rocdl-build/doit.json").unlink()
    assert space.compile(source, "gfx942", "--json", env=hostile).runs == 1
    assert space.hsaco("gfx942").read_bytes() == plain


def test_a_toolchain_of_the_users_own(space):
    iree = package_folder(IREE_LIBS)
    space.project(["gfx942"], k=case("tanh")).build()
    default = space.hsaco("gfx942").read_bytes()
    linker = space.write("my tools/lld", f'#!/bin/sh\nexec "{iree}/iree-lld" "$@"\n')
    linker.chmod(0o755)
    for name in ("ocml.bc", "ockl.bc"):
        space.write(f"my tools/{name}", (iree / "iree_platform_libs/rocm" / name).read_bytes())
    for name in ("ir", "passmanager", "_mlir_libs._mlirDialectsGPU"):
        space.write(f"python/mlir/{name.replace('.', '/')}.py", f"from flydsl._mlir.{name} import *")
    space.project(["gfx942"], '[toolchain]\nlinker = "my tools/lld"\ndevice-libs = "my tools"')
    assert space.build().runs == 1 and space.hsaco("gfx942").read_bytes() == default
    assert space.build().runs == 0
    linker.write_text("#!/bin/sh\nexit 1\n")
    assert (
        "lld invocation failed; the linker gave no cause, so see that `toolchain.linker`" in space.build(status=1).err
    )
    space.project(["gfx942"], '[toolchain]\nbindings = "mlir"')
    assert "toolchain.bindings: no package 'mlir'" in space.build(status=2).err
    assert space.build(env={"PYTHONPATH": "python"}).runs == 1 and space.hsaco("gfx942").read_bytes() == default


def test_the_device_libraries_learn_the_right_chip(space):
    space.write("isa.ll", "@__oclc_ISA_version = external addrspace(4) constant i32\n"
        "define i32 @isa() {\n%v = load i32, ptr addrspace(4) @__oclc_ISA_version\nret i32 %v\n}")  # fmt: skip
    body = "%v = func.call @isa() : () -> i32\n%n = gpu.block_dim x\nmemref.store %v, %out[%n] : memref<?xi32>"
    source = kernel("%out: memref<?xi32>", body, beside="func.func private @isa() -> i32")
    space.project(["gfx90a", "gfx942"], '[kernel.k]\nlink = "isa.ll"', k=source).build()
    assert hex(9010) in disassembly(space.hsaco("gfx90a")) and hex(9402) in disassembly(space.hsaco("gfx942"))


def test_a_kernel_that_llvm_empties_fails(space):
    source = """llvm.func fastcc @helper(%p: !llvm.ptr) attributes {no_inline} { llvm.store %p, %p : !llvm.ptr, !llvm.ptr llvm.return }
    llvm.func @main(%p: !llvm.ptr) attributes {rocdl.kernel} { llvm.call @helper(%p) : (!llvm.ptr) -> () llvm.return }"""
    assert "kernel 'main' has no code" in space.without(["check-calls"], "gfx942", source).build(status=1).err
