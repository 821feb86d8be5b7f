"""Steps that pipe the IR through a program."""

import hashlib
import json
import shutil

import numpy as np
import pytest
from support import Workspace, kernel, scale, tool, tree

import rocdl_build

ONE = ["gfx942"]
SET_FACTOR = '#!/bin/sh\necho run >> ../calls\nsed "s/2.000000e+00/$(cat factor.txt)/"\n'
FACTOR_STEP = 'command = ["./set-factor"]\ninputs = "factor.txt"\nafter = "outline"'


def with_step(space, step, chips=ONE, source=None, top="", more=""):
    """The pipeline is in a folder of its own, so that the command's folder is not the build's."""
    space.write("tools/p.toml", f'extends = "rocdl"\n{top}\n[pass.mine]\n{step}')
    return space.project(chips, f'pipeline = "tools/p.toml"\n{more}', k=source or scale())


def with_command(space, command, place='after = "outline"', **more):
    return with_step(space, f"command = {json.dumps(command)}\n{place}", **more)


def with_factor(space, chips=ONE):
    space.write("tools/set-factor", SET_FACTOR).chmod(0o755)
    space.write("tools/factor.txt", "3.0")
    return with_step(space, FACTOR_STEP, chips)


def errors_of(space):
    result = rocdl_build.load_project(space.root).build(jobs=1)
    assert not result.ok
    return "\n".join(map(str, result.diagnostics))


def calls(space):
    return len((space.root / "calls").read_text().split())


def factor_of(space, chip="gfx942", name="k"):
    data = np.ones(64, np.float32)
    rocdl_build.load_kernels(space.out, name, chip=chip).launch("main", data, grid=(1,), block=(64,))
    return data[63]


def test_the_program_and_its_inputs_are_in_the_key_in_explain_and_in_the_manifest(space, tmp_path):
    with_factor(space, ["gfx942", "gfx1100"]).build()
    assert (factor_of(space), factor_of(space, "gfx1100"), calls(space)) == (3, 3, 1)
    with_factor(space).write("tools/factor.txt", "5.0")
    assert "factor.txt of step 'mine' changed" in space.run("explain").out
    assert space.build().runs == 1 and factor_of(space) == 5
    program = space.write("tools/set-factor", SET_FACTOR.replace("$(cat", "-$(cat"))
    assert "./set-factor of step 'mine' changed" in space.run("explain").out
    assert space.build().runs == 1 and factor_of(space) == -5
    assert space.manifest()["kernels"]["k"]["step_inputs"]["mine"] == [
        {"name": "./set-factor", "sha256": hashlib.sha256(program.read_bytes()).hexdigest()},
        {"name": "factor.txt", "sha256": hashlib.sha256(b"5.0").hexdigest()},
    ]
    assert tree(space.out) == space.clean_build(tmp_path / "clean")


def test_another_checkout_takes_the_result_from_the_shared_cache(space, tmp_path):
    remote = ["--remote-cache", f"file://{tmp_path}/remote"]
    with_factor(space).build(*remote)
    other = Workspace(shutil.copytree(space.root, tmp_path / "other", ignore=shutil.ignore_patterns("build")))
    assert other.build(*remote, env={"ROCDL_BUILD_CACHE": str(tmp_path / "empty")}).runs == 0
    assert calls(other) == 1 and tree(other.out) == tree(space.out)


def test_arguments_take_facts_and_meet_no_shell(space):
    space.write("tools/t.sh", 'echo "[$1] [$2] [$3]" >&2; sed s/2.000000e+00/$1.0/')
    command = ["sh", "t.sh", "${wave-size}", "$$HOME *", "${xnack}"]
    error = with_command(space, command, chips=["gfx942", "gfx1100"]).build().err
    assert (factor_of(space), factor_of(space, "gfx1100")) == (64, 32)
    assert "step 'mine' printed: [gfx1100; stage 02-prepare]\n[32] [$HOME *] []\n" in error


UNROLLED = kernel(
    "%data: memref<64xf32>",
    "affine.for %i = 0 to 4 {\n%x = arith.constant 1.0 : f32\nmemref.store %x, %data[%i] : memref<64xf32>\n}",
)


def test_a_real_opt_tool(space):
    passes = "--pass-pipeline=builtin.module(gpu.module(gpu.func(affine-loop-unroll{unroll-factor=4})))"
    with_command(space, [tool("mlir-opt-22"), passes], source=UNROLLED).build("--until", "prepare")
    assert (space.out / "k/01-prepare.mlir").read_text().count("memref.store") == 4


def test_a_tools_error_is_at_the_sources_line(space):
    tool("mlir-opt-22")
    command = ["sh", "-c", "sed s/arith.mulf/arith.muli/ | mlir-opt-22"]
    error = errors_of(with_command(space, command, source="// A comment.\n\n" + scale()))
    assert "kernels/k.mlir:8:10: error: 'arith.muli' op operand #0 must be" in error
    assert "note: it was given: %1 = arith.muli" in error
    assert "note: step 'mine': sh exited with status 1" in error and "<stdin>" not in error and "^" not in error


@pytest.mark.parametrize("flags", ["", "--mlir-print-debuginfo --mlir-print-op-generic"])
def test_later_errors_keep_their_lines(space, flags):
    tool("mlir-opt-22")
    body = """%unused = arith.constant 7 : i32
    %x = memref.load %data[%t] : memref<64xf80>
    %y = math.tanh %x : f80
    memref.store %y, %data[%t] : memref<64xf80>"""
    source = kernel("%data: memref<64xf80>", body)
    with_command(space, ["mlir-opt-22", "--canonicalize", *flags.split()], source=source)
    assert "kernels/k.mlir:6:10: error:" in errors_of(space)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo no licence >&2; exit 3", "error: step 'mine': sh exited with status 3 [stage 01-prepare]\n  note: no l"),
        ("true", "sh printed no IR"),
        ("echo '<stdin>:4:1: error: no' >&2; cat", "reported an error, though its exit status is 0"),
        ("sed s/mulf/mulx/", "k.mlir:6:10: error: step 'mine': the pinned MLIR cannot read what sh printed"),
        ("echo x >> p.toml; cat", "p.toml: error: the file changed during the build"),
        ("cp -p p.toml old; echo x >> p.toml; cat; cp -p old p.toml", "p.toml: error: the file changed during"),
    ],
)
def test_a_command_that_goes_wrong_fails_the_target(space, script, expected):
    with_command(space, ["sh", "-c", script], 'after = "outline"\ninputs = "p.toml"')
    assert expected in errors_of(space) and not space.hsaco("gfx942").exists()


def test_the_time_limit(space):
    with_command(space, ["sh", "-c", "echo thinking >&2; sleep 100"], more="timeout = 3")
    error = errors_of(space)
    assert "step 'mine': sh ran over the time limit of 3 s (build.timeout)" in error and "note: thinking" in error


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ('command = ["no-such-opt"]', "p.toml:4:1: error: pass.mine.command: there is no program 'no-such-opt' on"),
        ('command = ["./absent"]', "pass.mine.command: there is no file tools/absent"),
        ("command = []", "name a program and its arguments"),
        ('command = ["cat", "${chpi}"]', "did you mean 'chip'"),
        ('command = ["cat"]\non = "gpu.func"', "a command gets the whole module"),
        ('command = ["cat"]\ninputs = "a.txt"', "p.toml:5:1: error: pass.mine.inputs: there is no file tools/a.txt"),
        ('command = ["cat"]\ninputs = "*.txt"', "'*.txt' matches no file"),
        ('run = "cse"\ninputs = "."', "tools is a folder"),
        ('run = "rocdl-attach-target"\ninputs = "a.bc"', "name them in a kernel's `link` list"),
    ],
)
def test_mistakes(space, step, expected):
    with_step(space, f'{step}\nafter = "outline"')
    with pytest.raises(rocdl_build.ConfigError) as raised:
        rocdl_build.load_project(space.root).build(jobs=1)
    assert expected in str(raised.value)


def test_a_program_that_is_no_longer_executable_fails_as_in_a_clean_build(space):
    with_factor(space).build()
    (space.root / "tools/set-factor").chmod(0o644)
    error = space.build(status=2).err
    assert error.startswith("tools/p.toml:") and "tools/set-factor is not executable" in error
    assert "tools/set-factor is not executable" in space.doit(status=2).err


DODO = """from rocdl_build.dodo import *
def task_tool():
    action = "cp source.sh tools/set-factor && chmod +x tools/set-factor"
    return {"actions": [action], "file_dep": ["source.sh"], "targets": ["tools/set-factor"]}
"""


def test_a_doit_task_can_build_the_program(space):
    with_factor(space).write("dodo.py", DODO)
    (space.root / "tools/set-factor").rename(space.root / "source.sh")
    space.doit("hsaco")
    assert factor_of(space) == 3


def test_replay_runs_the_command_again_or_names_the_file_that_changed(space):
    with_factor(space).write("tools/abort.py", "import os\ndef rewrite(op, options):\n    os.abort()")
    with_step(space, f'{FACTOR_STEP}\n[pass.abort]\nrewrite = "abort.py"\nafter = "mine"').build(status=1)
    assert "crashed" in space.run("replay", "build/k/reproducer.json", status=1).err and calls(space) == 2
    space.write("tools/factor.txt", "4.0")
    assert "needs tools/factor.txt, which" in space.run("replay", "build/k/reproducer.json", status=2).err


TOY = "// Only the command knows `toy`.\n" + scale().replace("arith.mulf %x, %k : f32", "toy.twice %x : f32")
LOWER_TOY = ["sed", r"s/toy.twice \(%[a-z]*\)/arith.addf \1, \1/"]
FIRST = {"place": 'before = "sink-constants"', "top": 'frontend = "command"'}


def test_a_source_that_only_the_first_command_can_read(space):
    with_command(space, LOWER_TOY, source=TOY, **FIRST).build()
    assert factor_of(space) == 2 and (space.out / "k/01-prepare.mlir").exists()
    assert rocdl_build.load_project(space.root).plan()["k", "gfx942"][0].steps == ("mine",)
    space.write("kernels/k.mlir", f"// Another comment.\n{TOY}")
    assert space.build().runs == 0
    step = ["step", "mine", "kernels/k.mlir", "--chip", "gfx942", "--pipeline", "tools/p.toml"]
    assert "arith.addf" in space.run(*step).out
    space.write("kernels/k.mlir", TOY.replace("toy.twice %x : f32", "toy.twice %x : i32"))
    assert "kernels/k.mlir:7:10: error: step 'mine'" in errors_of(space)


def test_the_command_that_reads_a_template_takes_each_chips_parameters(space):
    tables = '[kernel.t]\nsource = "t.mlir.in"\nparams = { op = "addf", n = 64 }\nchip.rdna.params.op = "subf"'
    with_command(space, [word.replace("addf", "${op}") for word in LOWER_TOY], **FIRST)
    space.write("t.mlir.in", TOY.replace("64", "${n}"))
    space.write("rocdl-build.toml", f'[build]\nchips = ["gfx942", "gfx1100"]\npipeline = "tools/p.toml"\n{tables}')
    space.build()
    assert (factor_of(space, "gfx942", "t"), factor_of(space, "gfx1100", "t")) == (2, 0)


def test_iree_opt_reads_a_dialect_of_its_own(space):
    tool("iree-opt")
    source = scale().replace("%y = arith.mulf %x, %k : f32", "%y = util.optimization_barrier %k : f32")
    with_command(space, ["iree-opt", "--iree-util-drop-compiler-hints"], source=source, **FIRST).build()
    assert factor_of(space) == 2
    space.write("kernels/k.mlir", source.replace("optimization_barrier", "nothing"))
    assert "kernels/k.mlir:6:10: error: custom op 'util.nothing' is unknown" in errors_of(space)


def test_the_command_that_reads_the_source_must_come_first(space):
    error = with_command(space, LOWER_TOY, top=FIRST["top"]).run("build", status=2).err
    assert "p.toml:2:1: error: frontend: the first step must be" in error and 'before = "sink-constants"' in error
