"""Pipelines from flags and RUN lines, device code built alone, and the flags that help to look at a pipeline."""

import msgspec
import numpy as np
from support import kernel, scale

import rocdl_build

PROGRAM = """func.func @main() {
  %c1 = arith.constant 1 : index
  %data = memref.alloc() : memref<64xf32>
  %any = memref.cast %data : memref<64xf32> to memref<*xf32>
  gpu.host_register %any : memref<*xf32>
  gpu.launch_func @kernels::@main blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%data : memref<64xf32>)
  %k = arith.constant 7 : i32
  vector.print %k : i32
  return
}
""" + scale()
OLD_TEST = """// RUN: mlir-opt %s -convert-scf-to-cf \\
// RUN: | mlir-opt -pass-pipeline='builtin.module(gpu.module(convert-gpu-to-rocdl{chipset=%chip},gpu-to-hsaco{chip=%chip opt-level=3}))' \\
// RUN: | mlir-opt -convert-vector-to-llvm -gpu-to-llvm -reconcile-unrealized-casts \\
// RUN: | mlir-cpu-runner --shared-libs=%mlir_rocm_runtime --entry-point-result=void \\
// RUN: | FileCheck %s
"""


def test_an_imported_device_only_pipeline_builds_a_source_with_host_code(space):
    flags = ["-convert-scf-to-cf", "--convert-gpu-to-rocdl=chipset=gfx90a runtime=HIP", "-reconcile-unrealized-casts"]
    assert "set device-only" in space.run("import", flags[0], "-o", "mine.toml", *flags[1:]).err
    text = "builtin.module(convert-scf-to-cf,gpu.module(convert-gpu-to-rocdl{chipset=gfx90a runtime=HIP}),reconcile-unrealized-casts)"
    assert (space.root / "mine.toml").read_text() == space.run("import", text).out
    space.compile(PROGRAM, "gfx1100", "--pipeline", "mine.toml")
    rocdl_build.load_kernels(space.out, "k").launch("main", data := np.ones(64, np.float32), block=64)
    assert set(data) == {2.0}
    whole = space.compile(PROGRAM, "gfx1100", "--pipeline", "mine.toml", "--set", "device-only=false", status=1)
    assert "left unlowered on the host" in whole.err and "--set device-only=true" in whole.err


def test_device_only_keeps_the_code_object_and_refuses_what_needs_the_host(space):
    space.project(["gfx942"], k=PROGRAM, other=kernel("", "")).build("-j", "1")
    before = space.hsaco("gfx942").read_bytes()
    alone = ["--set", "device-only=true"]
    reasons = space.run("explain", "--kernel", "k", "--json", *alone).json["would_run"]
    assert list(reasons) == ["hsaco:k/gfx942", "bundle:k"] and "device-only false → true" in reasons["hsaco:k/gfx942"]
    ran = space.run("explain", "--kernel", "other", "--json").json["ran"]
    assert "codegen:other/gfx942/kernels" in ran and all(":other" in name for name in ran)
    assert "did you mean 'other'" in space.run("explain", "--kernel", "othr", status=2).err
    assert space.build("-j", "1", *alone).runs == 0 and space.hsaco("gfx942").read_bytes() == before
    last = (space.out / "k/gfx942/03-binary.mlir").read_text()
    assert "gpu.binary" in last and "vector.print" in last
    assert "device-only" in space.run("run", "kernels/k.mlir", "--chip", "gfx942", *alone, status=1).err
    assert "device-only" in space.compile(PROGRAM, "gfx942", "--emit", "host", *alone, status=2).err


def test_an_old_lit_test_runs_with_its_own_pipeline_from_standard_input(space):
    done = space.run("import", space.write("old.mlir", OLD_TEST + PROGRAM), "-o", "old.toml")
    assert "replaced gpu-to-hsaco with rocdl-attach-target and gpu-module-to-binary" in done.err
    tables = msgspec.toml.decode((space.root / "old.toml").read_text())
    assert tables["pass"]["rocdl-attach-target"]["with"]["O"] == "3" and "option" not in tables
    assert space.run("run", "-", "--chip", "gfx942", "--pipeline", "old.toml", input=PROGRAM).out == "7\n"


def test_compile_reads_standard_input(space):
    command = ["compile", "-", "--chip", "gfx942", "-o", "build", "--json"]
    assert space.run(*command, input=scale()).json["code_objects"] == ["build/stdin/gfx942/kernels.hsaco"]
    assert space.run(*command, input=scale()).runs == 0
    done = space.run(*command, input=scale().replace("mulf", "mulx"), status=1)
    assert "\n<stdin>:6:" in "\n" + done.err and done.json["diagnostics"][0]["file"] == "<stdin>"


def test_plan_shows_another_pipeline_with_or_without_a_project(space):
    def plans(*arguments):
        found = space.run("plan", "--pipeline", "upstream", "--json", *arguments).json["plans"]
        return [(each["kernel"], each["target"], each["pipeline"], each["options"]["opt-level"]) for each in found]

    assert "--chip" in space.run("plan", "--pipeline", "upstream", status=2).err
    assert plans("--chip", "gfx90a", "--set", "opt-level=1") == [("source", "gfx90a", "upstream", 1)]
    space.project(["gfx942"], "[options]\nopt-level = 3\nmed3 = false", k=scale())
    assert plans() == [("k", "gfx942", "upstream", 3)]
    assert plans("--chip", "gfx90a", "--set", "opt-level=0") == [("k", "gfx90a", "upstream", 0)]
