from types import SimpleNamespace

import pytest
from servers import wait_until
from support import scale

import rocdl_build
from rocdl_build.executors import crew


@pytest.fixture
def started(monkeypatch):
    made = SimpleNamespace(workers=[], nurseries=[])

    def noting(kind, into):
        return lambda *arguments: into.append(kind(*arguments)) or into[-1]

    monkeypatch.setattr(crew, "WorkerProcess", noting(crew.WorkerProcess, made.workers))
    monkeypatch.setattr(crew, "Nursery", noting(crew.Nursery, made.nurseries))
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: {0})
    return made


def test_one_warm_worker_serves_many_calls_and_gives_the_same_bytes(space, started, tmp_path, monkeypatch):
    space.project(k=scale("5.0"))
    with rocdl_build.warm_workers():
        warm = [rocdl_build.compile_string(scale(factor), ["gfx942"]) for factor in ("2.0", "3.0")]
        with pytest.raises(rocdl_build.BuildError):
            rocdl_build.compile_string("nonsense", ["gfx942"])
        assert rocdl_build.load_project().build().codegen_runs == 2
        assert [worker.is_usable() for worker in started.workers] == [True]
    assert not started.workers[0].is_usable() and started.nurseries[0].process.poll() is not None
    monkeypatch.setenv("ROCDL_BUILD_CACHE", str(tmp_path / "other"))
    assert warm[0] != warm[1] == rocdl_build.compile_string(scale("3.0"), ["gfx942"])


def test_a_warm_worker_is_replaced_when_it_has_died_or_its_environment_is_another(started, monkeypatch):
    with rocdl_build.warm_workers():
        rocdl_build.compile_string(scale(), ["gfx942"])
        started.workers[0].kill()
        rocdl_build.compile_string(scale("3.0"), ["gfx942"])
        assert len(started.nurseries) == 1
        monkeypatch.setenv("LD_LIBRARY_PATH", "/nowhere")
        rocdl_build.compile_string(scale("4.0"), ["gfx942"])
        assert [worker.is_usable() for worker in started.workers] == [False, False, True]
        assert [nursery.process.poll() is None for nursery in started.nurseries] == [False, True]


def test_a_worker_outlives_its_nursery_and_the_next_comes_from_a_new_one(started):
    with rocdl_build.warm_workers():
        objects = [rocdl_build.compile_string(scale(), ["gfx942"])]
        started.nurseries[0].process.kill()
        wait_until(started.nurseries[0].process.poll)
        objects.append(rocdl_build.compile_string(scale("3.0"), ["gfx942"]))
        assert (len(started.nurseries), len(started.workers)) == (1, 1)
        started.workers[0].kill()
        objects.append(rocdl_build.compile_string(scale("4.0"), ["gfx942"]))
        assert (len(started.nurseries), len(started.workers)) == (2, 2)
    assert len({each["gfx942"]["kernels"] for each in objects}) == 3


def test_mlir_is_loaded_once_for_many_workers(space, started):
    space.project(["gfx90a", "gfx942", "gfx1100", "gfx1201"], k=scale())
    assert rocdl_build.load_project().build(jobs=4).codegen_runs == 4
    assert len(started.nurseries) == 1 and len(started.workers) > 1
