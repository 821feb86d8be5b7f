"""Plain doit, beside a dodo.py."""

import json

import pytest
from support import ROOT, case, disassembly, scale, tree

import rocdl_build

OWN_TASK = """from rocdl_build.dodo import *

def task_ship():
    return {"file_dep": ["build/add/gfx942/vector_add_kernel.hsaco"], "targets": ["shipped"],
            "actions": ["cp %(dependencies)s %(targets)s"]}
"""


@pytest.fixture
def project(space):
    return space.project(add=(ROOT / "examples/kernels/vector_add.mlir").read_text(), scale=scale())


def ran(run):
    return [line[3:] for line in run.out.splitlines() if line.startswith(".  ")]


def built(space):
    return sorted(str(path.parent.relative_to(space.out)) for path in space.out.rglob("*.hsaco"))


@pytest.mark.parametrize("flags", [[], ["-n", "2"], ["-n", "2", "-P", "process"]], ids=["serial", "threads", "forks"])
def test_doit_builds_what_the_command_builds(project, tmp_path, flags):
    project.doit(*flags)
    assert tree(project.out) == project.clean_build(tmp_path / "other")
    assert ran(project.doit()) == []
    assert project.build().json["tasks"]["up-to-date"] == 15


def test_list_forget_and_clean(project):
    assert "hsaco:scale/gfx1100" in project.doit("list", "--all").out
    project.build()
    project.doit("forget", "hsaco:scale/gfx942")
    assert ran(project.doit()) == ["hsaco:scale/gfx942", "manifest"]
    project.write("build/scale/notes.txt", "mine")
    project.doit("clean")
    assert list(tree(project.out)) == ["scale/notes.txt"]
    assert project.build().runs == 0 and len(built(project)) == 4


def test_one_kernel_one_chip_or_one_file(project):
    project.doit("build/scale/gfx942/kernels.hsaco")
    assert built(project) == ["scale/gfx942"]
    project.doit("chip:gfx942")
    assert built(project) == ["add/gfx942", "scale/gfx942"] and not project.manifest()["complete"]
    project.doit("kernel:add")
    assert built(project) == ["add/gfx1100", "add/gfx942", "scale/gfx942"]


@pytest.mark.parametrize("pipeline", ["rocdl", "upstream"])
def test_a_users_task_can_depend_on_a_code_object(project, pipeline):
    project.project(more=f'pipeline = "{pipeline}"').write("dodo.py", OWN_TASK)
    project.doit("ship")
    assert (project.root / "shipped").read_bytes() == project.hsaco("gfx942", "add", "vector_add_kernel").read_bytes()
    assert ran(project.doit("ship")) == []


def test_exit_statuses_and_one_message(space):
    space.project(["gfx942", "gfx1100", "gfx1201"], k=case("mfma"))
    run = space.doit(status=1)
    assert (run.out + run.err).count("error: amdgpu.mfma") == 1 and built(space) == ["k/gfx942"]
    assert "unknown chip 'gfx9422'" in space.project(["gfx9422"]).doit(status=2).err


def test_a_blocked_task_of_the_users_does_not_run_and_the_status_is_still_1(space):
    space.project(["gfx942"], add="not MLIR").write("dodo.py", OWN_TASK)
    assert "ship" not in ran(space.doit("ship", status=1))


OWN_FAILURES = """
def task_bad(): return {"actions": ["false"]}
def task_later(): return {"actions": ["true"], "task_dep": ["bad"]}
def task_odd(): return {"actions": [lambda: {"big": 2**70, "nan": float("nan")}], "uptodate": [True]}
def task_use(): return {"actions": [lambda v: print(v)], "getargs": {"v": ("odd", "big")}, "verbosity": 2}
"""


def test_the_users_own_tasks_fare_as_they_do_without_us(project):
    def outcome(prelude):
        project.write("dodo.py", prelude + OWN_FAILURES)
        run = project.doit("--continue", "later", "use", status=None)
        return run.status, run.out

    assert outcome("from rocdl_build.dodo import *") == outcome("")


def test_tasks_declare_their_files(project):
    info = project.doit("info", "stage:scale/00-input", status=1).out
    assert "kernels/scale.mlir" in info and "build/scale/00-input.mlir" in info
    info = project.doit("info", "bundle:add", status=1).out
    assert "build/add/gfx942/vector_add_kernel.hsaco" in info and "build/add/vector_add_kernel.hipfb" in info
    project.build()
    assert "up-to-date" in project.doit("info", "bundle:add").out


def test_clean_keeps_what_was_edited(project):
    project.doit()
    edited = project.write("build/scale/gfx942/02-device.mlir", "my edit")
    assert "kept 'build/scale/gfx942/02-device.mlir'" in project.doit("clean").out
    assert tree(project.out) == {"scale/gfx942/02-device.mlir": edited.read_bytes()}


def test_variables_set_options(project):
    def level():
        return project.manifest()["kernels"]["scale"]["targets"]["gfx942"]["options"]["opt-level"]

    assert "warning" not in project.doit("opt_level=1", "chip=esp32").err and level() == 1
    assert "did you mean 'opt-level'?" in project.doit("opt-levl=1").err and level() == 2
    assert "doit NAME=VALUE: opt-level is one of 0, 1, 2, 3" in project.doit("opt-level=7", status=2).err


# doit makes tasks in the order of their line numbers, so near the top the generator would run first by luck.
GENERATING = (
    "\n" * 100
    + """from rocdl_build.dodo import *

def task_ship():
    return {"file_dep": ["build/made/gfx942/MODULE.hsaco"], "targets": ["shipped"], "actions": ["cp %(dependencies)s shipped"]}

def task_generate():
    return {"file_dep": ["template"], "targets": ["TARGET"], "actions": ["mkdir -p gen", "cp template TARGET"]}
"""
)


def generating(space, sources, more="", target="gen/made.mlir", module="kernels"):
    space.write("rocdl-build.toml", f'[build]\nsources = {json.dumps(sources)}\nchips = "gfx942"\n{more}')
    space.write("dodo.py", GENERATING.replace("TARGET", target).replace("MODULE", module))
    space.write("other.mlir", scale("9.0"))
    return space


def compiled(source):
    (code_object,) = rocdl_build.compile_string(source, ["gfx942"])["gfx942"].values()
    return code_object


@pytest.mark.parametrize(
    ("sources", "more", "target", "flags"),
    [
        (["gen/made.mlir"], "", "gen/made.mlir", []),
        (["gen/*.mlir"], "[kernel.made]\nopt-level = 2", "gen/made.mlir", ["ship"]),
        (["**/*.mlir"], "", "./gen/made.mlir", ["-n", "2"]),
        (["**/*.mlir"], "", "gen/made.mlir", ["-n", "2", "-P", "process"]),
        (["other.mlir"], '[kernel.made]\nsource = "build/x.mlir"', "build/x.mlir", []),
    ],
    ids=["named", "glob", "threads", "forks", "in the build folder"],
)
def test_a_generated_source_builds_in_a_clean_checkout_and_is_never_stale(space, sources, more, target, flags):
    for factor, module in (("2.0", "kernels"), ("3.0", "kernels"), ("4.0", "renamed")):
        generating(space, sources, more, target, module).write("template", scale(factor, module))
        space.doit(*flags)
        assert (space.root / "shipped").read_bytes() == compiled(scale(factor))
        assert [path.name for path in space.out.glob("made/*/*.hsaco")] == [f"{module}.hsaco"]
    assert ran(space.doit(*flags)) == []


def test_a_generated_link_file(space):
    generating(space, ["made.mlir"], '[kernel.made]\nlink = "gen/lib.ll"', "gen/lib.ll")
    space.write("made.mlir", case("undefined-call"))
    for factor, bits in (("3.0", "0x40400000"), ("5.0", "0x40a00000")):
        space.write("template", f"define float @helper(float %x) {{\n%y = fmul float %x, {factor}\nret float %y\n}}")
        space.doit()
        assert bits in disassembly(space.root / "shipped")


def test_a_failed_generator_leaves_no_old_binary(space):
    generating(space, ["gen/made.mlir"]).write("template", scale())
    space.doit()
    space.write("dodo.py", (space.root / "dodo.py").read_text().replace("mkdir -p gen", "false"))
    space.write("template", scale("3.0"))
    space.doit(status=1)
    assert built(space) == [] and not space.manifest()["complete"]


def test_a_source_that_no_task_writes_is_still_misuse(space):
    generating(space, ["gen/made.mlir", "gone/*.mlir"]).write("template", scale())
    assert "'gone/*.mlir' matches no file" in space.doit(status=2).err
    assert "'gone/*.mlir' matches no file" in space.doit("-r", "executed-only", status=2).out


def test_a_pipeline_that_a_task_rewrites_is_never_used_stale(space):
    generating(space, ["made.mlir"], 'pipeline = "p.toml"', "p.toml").write("made.mlir", scale())
    space.write("p.toml", 'extends = "rocdl"')
    space.write("template", 'extends = "upstream"')
    assert "p.toml changed after the kernels' tasks were made; run doit again" in space.doit(status=1).out
    space.doit()
    assert (space.out / "made/gfx942/01-lower.mlir").exists()


def test_another_reporter(space):
    generating(space, ["gen/made.mlir"]).write("template", case("older-syntax"))
    assert "older MLIR syntax" in space.doit("-r", "zero", "manifest").err and space.manifest()["complete"]
    space.write("template", "not MLIR")
    assert space.doit("-r", "zero", status=None).status != 0
    assert built(space) == [] and not space.manifest()["complete"]
    (space.root / "gen/made.mlir").unlink()
    run = generating(space, ["**/*.mlir"]).doit("-r", "executed-only", "manifest", status=2)
    assert "name it in build.sources" in run.out


def test_a_generated_source_behind_a_symlink_and_a_wildcard(space):
    (space.root / "gen").mkdir()
    (space.root / "kernels").symlink_to("gen")
    for factor in ("2.0", "3.0"):
        generating(space, ["kernels/*.mlir"]).write("template", scale(factor))
        space.doit("hsaco:*")
        assert space.hsaco("gfx942", "made").read_bytes() == compiled(scale(factor))


@pytest.mark.parametrize("flags", [[], ["-r", "executed-only"]], ids=["ours", "another reporter"])
def test_a_source_that_is_written_too_late_fails_the_run(space, flags):
    generating(space, ["**/*.mlir"])
    delayed = '@create_after(executed="manifest")\ndef task_generate'
    dodo = GENERATING.replace("TARGET", "gen/made.mlir").replace("def task_ship", "def ship")
    space.write("dodo.py", "from doit import create_after" + dodo.replace("def task_generate", delayed))
    for factor in ("2.0", "3.0"):
        space.write("template", scale(factor))
        assert "gen/made.mlir: error: written during the run, too late" in space.doit(*flags, status=1).err
        space.doit(*flags)
        assert space.hsaco("gfx942", "made").read_bytes() == compiled(scale(factor))


def test_single_and_ignore(project):
    project.doit()
    assert ran(project.doit("--single", "hsaco:scale/gfx942")) == []
    project.doit("ignore", "hsaco:scale/gfx942")
    project.write("kernels/scale.mlir", scale("3.0"))
    project.build()
    assert project.hsaco("gfx942", "scale").read_bytes() == compiled(scale("3.0"))
