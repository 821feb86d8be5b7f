"""Pipelines as data: stages, each kind of step, and what decides whether one runs."""

import pytest
from support import ROOT, case, kernel, scale, tree

import rocdl_build


def test_a_stage_is_shared_until_it_uses_something_that_differs_by_chip(space):
    step = (
        '[option.n]\ndefault = 3\n[pass.c]\nrun = "canonicalize"\nafter = "lower-affine"\nwith.max-iterations = "${n}"'
    )

    def layout():
        return [
            (stage.name, stage.shared, "c" in stage.steps) for stage in rocdl_build.load_project().plan()["k", "gfx942"]
        ]

    space.extending(step, more="[options]\nn = 4")
    assert layout() == [("01-prepare", True, True), ("02-device", False, False), ("03-binary", False, False)]
    space.extending(step, more="[chip.rdna]\nn = 4")
    assert layout()[:2] == [("01-prepare", True, False), ("02-prepare", False, True)]
    space.build()
    assert (space.out / "k/gfx1100/04-binary.mlir").exists()


def test_option_text_cannot_add_a_pass(space):
    error = space.compile(scale(), "gfx942", "--set", "rocdl-cmd-options=x},cse{", status=2).err
    assert "braces or quotes do not pair up" in error


UNROLL_SCRIPT = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %loop = transform.structured.match ops{["affine.for"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.loop.unroll %loop {factor = 4} : !transform.any_op
    transform.yield
  }
}"""


@pytest.mark.parametrize("anchor", ["builtin.module", "gpu.module", "gpu.func"])
def test_a_transform_script_and_its_edits(space, anchor):
    script = space.write("unroll.mlir", UNROLL_SCRIPT)
    space.extending(
        f'[pass.u]\ntransform = "unroll.mlir"\non = "{anchor}"\nafter = "outline"', source=case("affine-loop")
    ).build()
    assert (space.out / "k/01-prepare.mlir").read_text().count("memref.store") == 4
    script.write_text(UNROLL_SCRIPT.replace("factor = 4", "factor = 2"))
    assert "unroll.mlir changed" in space.run("explain").out
    space.build()
    prepared = (space.out / "k/01-prepare.mlir").read_text()
    assert prepared.count("memref.store") == 2 and "transform" not in prepared


OWN_REWRITE = """from flydsl._mlir import ir

def set_factor(kernel, options):
    print("noise must not reach the build")
    for op in kernel.regions[0].blocks[0].operations:
        if type(op).__name__ == "ConstantOp":
            op.attributes["value"] = ir.FloatAttr.get(op.result.type, options["factor"] * 1)
"""


def test_a_rewrite_of_the_users_own(space):
    script = space.write("mine.py", OWN_REWRITE)
    space.extending(
        '[pass.r]\nrewrite = "mine.py:set_factor"\non = "gpu.func"\nafter = "outline"\nwith.factor = 5.0'
    ).build()
    assert "5.000000e+00" in (space.out / "k/01-prepare.mlir").read_text()
    script.write_text(OWN_REWRITE.replace("* 1", "* 3"))
    assert space.build().runs == 2 and "1.500000e+01" in (space.out / "k/01-prepare.mlir").read_text()
    script.write_text(OWN_REWRITE.replace("* 1", "/ 0"))
    assert (
        "k.mlir:2:1: error: step 'r' raised ZeroDivisionError: float division by zero (mine.py:7)"
        in space.build(status=1).err
    )


def test_a_step_that_finds_nothing_to_run_on_warns(space):
    error = space.extending('[pass.c]\nrun = "cse"\non = "func.func"\nafter = "outline"').build().err
    assert "warning: step 'c' runs on func.func and finds none; the kernels are gpu.func here" in error


COUNTING_REWRITE = """import math
from flydsl._mlir import ir

def rewrite(module, options):
    math.calls = getattr(math, "calls", 0) + 1
    module.attributes["test.calls"] = ir.StringAttr.get(str(math.calls))
"""


def test_what_a_rewrite_leaves_in_its_process_reaches_no_other_job(space):
    space.write("count.py", COUNTING_REWRITE)
    space.extending('[pass.count]\nrewrite = "count.py"\nafter = "attach-target"').build("-j1")
    assert all('test.calls = "1"' in path.read_text() for path in space.out.glob("k/*/02-device.mlir"))
    assert len(list(space.out.glob("k/*/02-device.mlir"))) == 2


def test_a_preloaded_transform_library_works_cold_and_for_every_target(space):
    library = space.write("library.mlir", UNROLL_SCRIPT)
    preload = f'run = "transform-preload-library"\nwith.transform-library-paths = "{library}"\nwhen.chip = "gfx*"'
    steps = f'[pass.load]\n{preload}\nafter = "outline"\n[pass.apply]\nrun = "transform-interpreter"\nafter = "load"'
    space.extending(steps, source=case("affine-loop")).build("-j1")
    for target in ("gfx942", "gfx1100"):
        assert (space.out / f"k/{target}/02-prepare.mlir").read_text().count("memref.store") == 4


def test_a_rewrites_failed_import_is_not_remembered(space):
    space.write("mine.py", "import late_arrival\ndef rewrite(op, options): pass")
    space.extending('[pass.r]\nrewrite = "mine.py"\nafter = "outline"')
    environment = {"PYTHONPATH": str(space.root / "site")}
    assert "No module named 'late_arrival'" in space.build(env=environment, status=2).err
    space.write("site/late_arrival.py", "")
    assert space.build(env=environment).runs == 2


MARKING_REWRITE = """from flydsl._mlir import ir

def rewrite(op, options):
    op.attributes["test.seen"] = ir.UnitAttr.get()
"""


@pytest.mark.parametrize(
    ("anchor", "count"), [("gpu.module", 1), ("gpu.func", 1), ("func.func", 0), ("builtin.module", 1)]
)
def test_needs_looks_only_at_the_part_that_a_step_runs_on(space, anchor, count):
    space.write("mark.py", MARKING_REWRITE)
    source = scale() + kernel("", "", module="idle") + "func.func @host() { return }"
    step = f'[pass.m]\nrewrite = "mark.py"\non = "{anchor}"\nneeds = "arith.mulf"\nafter = "outline"'
    space.extending(step, source=source).build("--until", "prepare")
    prepared = (space.out / "k/01-prepare.mlir").read_text()
    assert prepared.count("test.seen") == count and "test.seen" not in prepared[prepared.index("@idle") :]


def test_an_included_files_edit_rebuilds(space, tmp_path):
    step = '[pass.u]\nrun = "affine-loop-unroll"\non = "gpu.func"\ngroup = "outline"\nwith.unroll-factor = '
    space.write("parts/unroll.toml", f"{step}4")
    space.extending('include = "parts/unroll.toml"', source=case("affine-loop")).build()
    assert (space.out / "k/01-prepare.mlir").read_text().count("memref.store") == 4
    space.write("parts/unroll.toml", f"{step}2")
    space.build()
    assert (space.out / "k/01-prepare.mlir").read_text().count("memref.store") == 2
    assert tree(space.out) == space.clean_build(tmp_path / "clean")


def test_a_step_on_the_device_can_need_an_op_that_only_the_host_has(space):
    space.write("mark.py", MARKING_REWRITE)
    step = '[pass.m]\nrewrite = "mark.py"\non = "gpu.func"\nneeds = "gpu.launch_func"\nafter = "outline"'
    space.extending(step, source=(ROOT / "examples/kernels/vector_add.mlir").read_text()).build("--until", "prepare")
    assert "test.seen" in (space.out / "k/01-prepare.mlir").read_text()
