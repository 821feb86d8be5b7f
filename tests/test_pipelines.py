"""Pipelines as data: order, nesting, stages, each kind of step, and each way of getting a file wrong."""

import random

import pytest
from support import case, scale

import rocdl_build
from rocdl_build.plan.pass_text import nested, parse_passes, pass_text


def extending(space, text, chips=("gfx942", "gfx1100"), more="", source=None):
    space.write("p.toml", f'extends = "rocdl"\n{text}')
    return space.project(chips, f'pipeline = "p.toml"\n{more}', k=source or scale())


def steps(target="gfx942"):
    return [step for stage in rocdl_build.load_project().plan()["k", target] for step in stage.steps]


def test_an_added_step_goes_beside_the_step_it_names(space):
    extending(
        space,
        '[pass.a]\nrun = "cse"\nafter = "outline"\n[pass.b]\nrun = "cse"\nbefore = "gpu-to-rocdl"\n[pass.share]\ndrop = true',
    )
    order = steps()
    assert order[order.index("outline") + 1] == "a" and order[order.index("gpu-to-rocdl") - 1] == "b"
    assert "share" not in order


def test_random_dags_keep_constraints_through_skipped_steps(space):
    rng = random.Random(7)
    for _ in range(4):
        names = [f"s{number}" for number in range(14)]
        after = {name: rng.sample(names[:number], min(number, 2)) for number, name in enumerate(names)}
        skipped = set(rng.sample(names, 5))
        tables = [
            f'[pass.{name}]\nrun = "cse"\nafter = {after[name]}\nbefore = "end"\n'
            + 'when.family = "rdna"\n' * (name in skipped)
            for name in rng.sample(names, len(names))
        ]
        space.write("p.toml", '[pass.end]\nrun = "gpu-module-to-binary"\n' + "".join(tables))
        space.project(more='pipeline = "p.toml"', k=scale())
        everything = steps("gfx1100")
        assert all(everything.index(earlier) < everything.index(name) for name in names for earlier in after[name])
        assert steps("gfx942") == [name for name in everything if name not in skipped]


def test_a_stage_is_shared_until_it_uses_something_that_differs_by_chip(space):
    step = (
        '[option.n]\ndefault = 3\n[pass.c]\nrun = "canonicalize"\nafter = "lower-affine"\nwith.max-iterations = "${n}"'
    )

    def layout():
        return [
            (stage.name, stage.shared, "c" in stage.steps) for stage in rocdl_build.load_project().plan()["k", "gfx942"]
        ]

    extending(space, step, more="[options]\nn = 4")
    assert layout() == [("01-prepare", True, True), ("02-device", False, False), ("03-binary", False, False)]
    extending(space, step, more="[chip.rdna]\nn = 4")
    assert layout()[:2] == [("01-prepare", True, False), ("02-prepare", False, True)]
    space.build()
    assert (space.out / "k/gfx1100/04-binary.mlir").exists()


def test_neighbours_share_one_nest():
    passes = [((), "a"), (("gpu.module",), "b"), (("gpu.module", "gpu.func"), "c"), (("gpu.module",), "d"), ((), "e")]
    assert nested(passes) == "builtin.module(a,gpu.module(b,gpu.func(c),d),e)"


@pytest.mark.parametrize("text", ["a b", "x,cse", 'say "hi"', "it's", "{a} b=c", "$(true) ${chip}", "ü)("])
def test_option_text_stays_one_value(text):
    from flydsl._mlir import ir, passmanager

    with ir.Context():
        printed = str(passmanager.PassManager.parse(f"any({pass_text('gpu-module-to-binary', {'opts': text})})"))
    assert printed.count("gpu-module-to-binary") == 1 and text in printed
    assert parse_passes(pass_text("p", {"opts": text}))[0].options == {"opts": text}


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
    extending(
        space, f'[pass.u]\ntransform = "unroll.mlir"\non = "{anchor}"\nafter = "outline"', source=case("affine-loop")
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
        if op.operation.name == "arith.constant":
            op.attributes["value"] = ir.FloatAttr.get(op.result.type, options["factor"] * 1)
"""


def test_a_rewrite_of_the_users_own(space):
    script = space.write("mine.py", OWN_REWRITE)
    extending(
        space, '[pass.r]\nrewrite = "mine.py:set_factor"\non = "gpu.func"\nafter = "outline"\nwith.factor = 5.0'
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
    error = extending(space, '[pass.c]\nrun = "cse"\non = "func.func"\nafter = "outline"').build().err
    assert "warning: step 'c' runs on func.func and finds none; the kernels are gpu.func here" in error


NEW = '[pass.x]\nafter = "outline"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            NEW + 'run = "cse"\nbefore = "sink-constants"',
            "2:2: error: pass.x: the steps form a cycle: x -> sink-constants -> outline -> x",
        ),
        (
            '[pass.x]\nrun = "cse"\nafter = "outlin"',
            "4:1: error: pass.x.after: unknown step 'outlin'; did you mean 'outline'?",
        ),
        (
            NEW + 'run = "canonicalise"',
            "4:1: error: pass.x.run: unknown pass 'canonicalise'; did you mean 'canonicalize'?",
        ),
        (
            NEW + 'run = "canonicalize"\nwith.top-dwn = true',
            "5:1: error: pass.x.with.top-dwn: canonicalize: unknown pass option 'top-dwn'; did you mean 'top-down'?",
        ),
        (NEW + 'run = "canonicalize"\nwith.max-iterations = "many"', "canonicalize does not take max-iterations=many"),
        (
            NEW + 'run = "convert-gpu-to-rocdl"',
            "pass.x.on: convert-gpu-to-rocdl cannot run on builtin.module, only on gpu.module",
        ),
        (
            NEW + 'run = "affine-loop-unroll"\non = "gpu.module"',
            "5:1: error: pass.x.on: affine-loop-unroll cannot run on gpu.module",
        ),
        (NEW + 'run = "cse"\non = "gpu.modul"', "unknown anchor 'gpu.modul'; did you mean 'gpu.module'?"),
        (
            NEW + 'run = "cse"\nbefor = "binary"',
            "5:1: error: pass.x.befor: unknown key 'befor'; did you mean 'before'?",
        ),
        (NEW + 'run = "cse"\nwhen.family = "cnda"', "unknown family 'cnda'; did you mean 'cdna'?"),
        (NEW + 'run = "cse"\nwhen.famly = "cdna"', "unknown option or chip fact 'famly'; did you mean 'family'?"),
        (NEW + 'run = "canonicalize"\nwith.top-down = "${opt-levl}"', "did you mean 'opt-level'?"),
        (NEW + 'run = "cse,canonicalize"', "is not the name of one pass"),
        (NEW + 'patterns = "vector.lower_scn"', "did you mean 'vector.lower_scan'?"),
        (NEW + 'rewrite = "clmp"', "unknown rewrite 'clmp'; did you mean 'clamp'?"),
        (NEW + 'rewrite = "bad.py"', "pass.x.rewrite: SyntaxError"),
        (NEW + 'transform = "bad.py"', "pass.x.transform: bad.py:1:1:"),
        (NEW + 'transform = "gone.mlir"', "there is no file gone.mlir"),
        (NEW + 'run = "cse"\nrewrite = "clamp"', "exactly one of run, patterns, transform, rewrite"),
        ('[pass.x]\nrun = "cse"', "needs `after` or `before`"),
        ("[pass.outlin]\ndrop = true", "did you mean 'outline'?"),
        ("[pass.binary]\ndrop = true", "runs gpu-module-to-binary once, not 0 times"),
        ('[pass.binary]\nwith.toolkit = "/opt/rocm"', "use the project's [toolchain] table"),
        ('[option.n]\nhelp = "no default"', "an option needs a default"),
        ("version = 2", "2:1: error: version: this release reads format version 1, not 2"),
        ("[pass.x", "2:8: error: invalid TOML"),
    ],
)
def test_mistakes_name_the_file_and_the_key(space, text, message):
    space.write("bad.py", "def (")
    extending(space, text)
    with pytest.raises(rocdl_build.ConfigError) as caught:
        rocdl_build.load_project().plan()
    assert str(caught.value).startswith("p.toml:") and message in str(caught.value)


def test_extends_chains_that_loop_or_run_too_deep(space):
    for number in range(40):
        space.write(f"{number}.toml", f'extends = "{number + 1}.toml"')
    assert "over the limit of 32 files" in space.compile(scale(), "gfx942", "--pipeline", "0.toml", status=2).err
    space.write("2.toml", 'extends = "1.toml"')
    assert "1.toml -> 2.toml -> 1.toml" in space.compile(scale(), "gfx942", "--pipeline", "0.toml", status=2).err
