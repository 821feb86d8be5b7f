"""The `upstream` pipeline against the real meta-pass, and pipelines imported from --pass-pipeline text."""

import functools
import shlex

import pytest
from flydsl._mlir import ir, passmanager
from flydsl._mlir.dialects import gpu
from support import ROOT, case, readelf, scale

from rocdl_build.spec.toolchain import IREE_LIBS, package_folder

VECTOR_ADD = (ROOT / "examples/kernels/vector_add.mlir").read_text()
WITH_LIBRARY = case("tanh").replace("math.tanh", "math.sin")
STATIC_LAUNCH = VECTOR_ADD.replace("memref<?xf32>", "memref<512xf32>")


@pytest.fixture
def reference(tmp_path, monkeypatch):
    """Runs passes in one go, with a ROCm folder that the test lays out itself."""
    rocm, iree = tmp_path / "rocm", package_folder(IREE_LIBS)
    (rocm / "llvm/bin").mkdir(parents=True)
    (rocm / "amdgcn").mkdir()
    (rocm / "amdgcn/bitcode").symlink_to(iree / "iree_platform_libs/rocm")
    (rocm / "llvm/bin/ld.lld").write_text(f'#!/bin/sh\nexec {shlex.quote(str(iree / "iree-lld"))} -flavor gnu "$@"\n')
    (rocm / "llvm/bin/ld.lld").chmod(0o755)
    monkeypatch.setenv("ROCM_PATH", str(rocm))

    def run(source, passes):
        with ir.Context():
            module = ir.Module.parse(source)
            passmanager.PassManager.parse(passes).run(module.operation)
            binary = next(op for op in module.body.operations if op.operation.name == "gpu.binary")
            return gpu.ObjectAttr(binary.attributes["objects"][0]).object, str(module)

    return run


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (VECTOR_ADD, {}),
        (WITH_LIBRARY, {}),
        (case("all-reduce-partial"), {"opt-level": 3}),
        (WITH_LIBRARY, {"opt-level": 0, "abi": 500, "wave64": "true"}),
        (scale(), {"index-bitwidth": 32, "abi": 400, "rocdl-cmd-options": "-x"}),
        (STATIC_LAUNCH, {"kernel-bare-ptr-calling-convention": "true", "host-bare-ptr-calling-convention": "true"}),
        (VECTOR_ADD, {"features": "+wavefrontsize64", "binary-format": "bin", "triple": "amdgcn-amd-amdhsa"}),
        (VECTOR_ADD, {"binary-format": "isa"}),
        (VECTOR_ADD, {"binary-format": "llvm"}),
    ],
    ids=range(9),
)
def test_the_same_bytes_as_the_meta_pass(space, reference, source, options):
    chips = ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"]
    settings = [f"--set={name}={value}" for name, value in options.items()]
    space.compile(source, ",".join(chips), "--pipeline", "upstream", *settings)
    suffix = {"isa": "s", "llvm": "bc"}.get(options.get("binary-format"), "hsaco")
    for chip in chips:
        wave64 = str(chip.startswith("gfx9") or "features" in options).lower()
        spelled = " ".join(f"{name}={value}" for name, value in ({"chip": chip, "wave64": wave64} | options).items())
        code, host = reference(source, f"builtin.module(gpu-lower-to-rocdl-pipeline{{{spelled}}})")
        (ours,) = (space.out / "k" / chip).glob(f"*.{suffix}")
        assert ours.read_bytes() == code
        last = sorted((space.out / "k" / chip).glob("*.mlir"))[-1].read_text()
        assert last.replace(" attributes {gpu.container_module}", "") == host.replace(
            " attributes {gpu.container_module}", ""
        )


def test_the_proposals_spellings(space):
    build = functools.partial(space.run, "compile", space.write("k.mlir", WITH_LIBRARY), "--pipeline=upstream")
    old = "chip=gfx1100 triple=amdgcn-amd-amdhsa features=+cumode format=bin abi=500 wave64=true"
    build("-o", "old", *(f"--set=hsaco-{word}" for word in old.split()))
    build(
        "-o",
        "new",
        "--chip",
        "gfx1100",
        *(f"--set={word}" for word in old.replace("format", "binary-format").split()[1:]),
    )
    old_file, new_file = (space.root / name / "k/gfx1100/kernels.hsaco" for name in ("old", "new"))
    assert old_file.read_bytes() == new_file.read_bytes()
    assert "ABI Version:                       3" in readelf(old_file)


@pytest.mark.parametrize(
    "passes",
    [
        "builtin.module(gpu-lower-to-rocdl-pipeline{chip=gfx1100 opt-level=3 abi=500 features=+wavefrontsize64})",
        """builtin.module(gpu-kernel-outlining, convert-scf-to-cf,
           gpu.module(convert-gpu-to-rocdl{chipset=gfx1100 runtime=HIP}, llvm.func(canonicalize{top-down=false}), cse),
           rocdl-attach-target{chip=gfx1100 O=1 fast}, gpu-to-llvm, reconcile-unrealized-casts, gpu-module-to-binary)""",
    ],
    ids=["meta-pass", "spelled-out"],
)
def test_an_imported_pipeline_builds_the_same_bytes(space, reference, passes):
    space.run("import", f"--pass-pipeline='{passes}'", "-o", "mine.toml")
    space.compile(VECTOR_ADD, "gfx1100,gfx942", "--pipeline", "mine.toml")
    for chip in ("gfx1100", "gfx942"):
        built = space.hsaco(chip, module="vector_add_kernel").read_bytes()
        assert built == reference(VECTOR_ADD, passes.replace("gfx1100", chip))[0]
    assert "exists" in space.run("import", passes, "-o", "mine.toml", status=2).err


def test_plan_prints_text_that_builds_the_same_bytes(space, reference):
    space.project(["gfx942"], 'pipeline = "upstream"', k=VECTOR_ADD).build()
    passes = space.run("plan", "--format", "pass-pipeline").out
    assert reference(VECTOR_ADD, passes)[0] == space.hsaco("gfx942", module="vector_add_kernel").read_bytes()


@pytest.mark.parametrize(
    ("passes", "cause"),
    [
        ("builtin.module(cse", "never closed"),
        ("canonicalise", "did you mean 'canonicalize'"),
        ("cse{x=1}", "no such option x"),
        ("", "no pass"),
    ],
)
def test_import_refuses_what_is_no_pipeline(space, passes, cause):
    assert cause in space.run("import", passes, status=2).err
