import contextlib

from support import scale

from rocdl_build.build.selection import Selection
from rocdl_build.build.services import RunOptions
from rocdl_build.doit.runner import run_build
from rocdl_build.executors import local
from rocdl_build.spec.project import find_project_file, load_project


def test_one_worker_serves_several_builds(space, monkeypatch):
    started, start = [], local.WorkerProcess
    monkeypatch.setattr(local, "WorkerProcess", lambda toolchain: started.append(toolchain) or start(toolchain))
    space.project(k=scale())
    project = load_project(find_project_file(None))
    with contextlib.closing(local.LocalExecutor(project.toolchain, 1)) as executor:
        for factor in ("2.0", "3.0"):
            space.project(k=scale(factor))
            result = run_build(project, RunOptions(executor=executor), Selection())
            assert result.ok and result.codegen_runs == 2
    assert len(started) == 1
