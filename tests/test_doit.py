"""Plain doit, beside a dodo.py."""

import pytest
from support import ROOT, case, scale, tree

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
