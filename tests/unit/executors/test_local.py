import pytest
from support import scale

import rocdl_build
from rocdl_build.executors import local


@pytest.fixture
def started(monkeypatch):
    workers, start = [], local.WorkerProcess
    monkeypatch.setattr(local, "WorkerProcess", lambda toolchain: workers.append(start(toolchain)) or workers[-1])
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: {0})
    return workers


def test_one_warm_worker_serves_many_calls_and_gives_the_same_bytes(space, started, tmp_path, monkeypatch):
    space.project(k=scale("5.0"))
    with rocdl_build.warm_workers():
        warm = [rocdl_build.compile_string(scale(factor), ["gfx942"]) for factor in ("2.0", "3.0")]
        with pytest.raises(rocdl_build.BuildError):
            rocdl_build.compile_string("nonsense", ["gfx942"])
        assert rocdl_build.load_project().build().codegen_runs == 2
        assert len(started) == 1 and started[0].process.poll() is None
    assert started[0].process.poll() is not None
    monkeypatch.setenv("ROCDL_BUILD_CACHE", str(tmp_path / "other"))
    assert warm[0] != warm[1] == rocdl_build.compile_string(scale("3.0"), ["gfx942"])


def test_a_warm_worker_is_replaced_when_it_has_died_or_its_environment_is_another(started, monkeypatch):
    with rocdl_build.warm_workers():
        rocdl_build.compile_string(scale(), ["gfx942"])
        started[0].kill()
        started[0].process.wait()
        rocdl_build.compile_string(scale("3.0"), ["gfx942"])
        monkeypatch.setenv("LD_LIBRARY_PATH", "/nowhere")
        rocdl_build.compile_string(scale("4.0"), ["gfx942"])
        assert [worker.process.poll() is None for worker in started] == [False, False, True]
