"""What steps print, and stopping and starting at a step."""

import pytest
from support import case, scale, tree

ONE = ["gfx942"]
SCRIPT = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %product = transform.structured.match ops{["arith.mulf"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.print %product {name = "found"} : !transform.any_op
    transform.debug.emit_remark_at %product, "a product" : !transform.any_op
    transform.yield
  }
}"""
TALKER = """import sys
def rewrite(op, options):
    print("an error of 0.1 in", op.name)
    print("on standard error", file=sys.stderr, end="")
    assert options["passes"]
"""
TALKING_STEPS = """[pass.script]
transform = "script.mlir"
after = "outline"
[pass.python]
rewrite = "talker.py"
after = "script"
with.passes = true
[pass.dump]
run = "print-ir"
on = "gpu.func"
after = "python"
"""


def test_prints_and_remarks_are_shown_in_order_and_again_on_a_hit(space):
    space.write("script.mlir", SCRIPT)
    space.write("talker.py", TALKER)
    first = space.extending(TALKING_STEPS).build("--until", "prepare")
    expected = [
        "remark: step 'script' printed: [stage 01-prepare]\n[[[ IR printer: found ]]]\n%1 = arith.mulf",
        "remark: step 'python' printed: [stage 01-prepare]\nan error of 0.1 in builtin.module\non standard error\n",
        "remark: step 'dump' printed: [stage 01-prepare]\n// -----// IR Dump",
        "kernels/k.mlir:6:10: remark: a product",
    ]
    places = [first.err.index(text) for text in expected]
    assert places == sorted(places)
    assert space.build("--until", "prepare").json["diagnostics"] == first.json["diagnostics"]
    space.write("kernels/k.mlir", "\n" + scale())
    moved = space.build("--until", "prepare")
    assert moved.json["tasks"]["built"] == 1 and "kernels/k.mlir:7:10: remark: a product" in moved.err
    failed = space.extending(TALKING_STEPS.replace("true", "false")).build(status=1)
    assert "an error of 0.1" in failed.err and "raised AssertionError" in failed.err


def test_until_a_step_then_resume_from_its_file(space):
    space.project(ONE, k=case("tanh")).build()
    whole = tree(space.out)
    assert space.build("--until", "gpu-to-rocdl").runs == 0
    file = space.out / "k/gfx942/02-device.gpu-to-rocdl.mlir"
    assert "llvm.func" in file.read_text()
    space.run("resume", file, "-o", "again")
    assert (space.root / "again/k/gfx942/kernels.hsaco").read_bytes() == whole["k/gfx942/kernels.hsaco"]
    assert "build/k/01-prepare.outline.mlir" in space.run("build", "--until", "outline").out
    space.build()
    assert tree(space.out) == whole


def test_after_a_step_runs_only_the_later_ones(space):
    steps = [("zero", "outline", "2.0*e+00/3.0"), ("one", "zero", "3.0*e+00/4.0"), ("two", "one", "4.0*e+00/5.0")]
    tables = [f'[pass.{name}]\ncommand = ["sed", "s/{edit}/"]\nafter = "{after}"\n' for name, after, edit in steps]
    space.write("p.toml", 'extends = "rocdl"\n' + "".join(tables))
    space.compile(scale("3.0"), "gfx942", "--pipeline", "p.toml", "--after", "zero", "--until", "one")
    assert "4.000000e+00" in (space.out / "k/01-prepare.one.mlir").read_text()
    space.compile(scale("3.0"), "gfx942", "--pipeline", "p.toml", "--after", "one", "--until", "prepare")
    assert "3.000000e+00" in (space.out / "k/01-prepare.mlir").read_text()


def test_resume_from_an_edited_dump(space):
    space.project(ONE, k=scale(), other=scale("8.0")).build("--dump-passes")
    dump = min(space.out.glob("k/gfx942/02-device.passes/*.mlir"))
    dump.write_text(dump.read_text().replace("2.000000e+00", "8.0"))
    space.run("resume", dump, "-o", "again")
    assert (space.root / "again/k/gfx942/kernels.hsaco").read_bytes() == space.hsaco("gfx942", "other").read_bytes()


def test_until_a_group_a_skipped_step_and_the_back_end(space):
    space.extending('[pass.rdna]\nrun = "cse"\nafter = "gpu-to-rocdl"\nwhen.family = "rdna"')
    assert space.build("--until", "rdna").runs == 0 and len(list(space.out.glob("k/*/02-device.rdna.mlir"))) == 2
    assert "01-prepare." in space.run("build", "--until", "group:outline").out
    assert space.build("--until", "step:binary", "--chip", "gfx942").runs == 1
    assert "gpu.binary" in (space.out / "k/gfx942/03-binary.binary.mlir").read_text()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--until outlin", "unknown stage or step 'outlin'; did you mean 'outline'?"),
        ("--after step:binary", "the back end has already run by the end of step 'binary'"),
        ("--after gpu-to-rocdl --until outline", "no step runs between 'gpu-to-rocdl' and 'outline'"),
    ],
)
def test_mistakes(space, flags, expected):
    assert expected in space.compile(scale(), "gfx942", *flags.split(), status=2).err
