"""Builds on a Dask scheduler and worker processes, on the loopback address."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from servers import HOST, dask_cluster, free_ports, wait_until
from support import COMMAND, ROOT, case, scale, tree


@pytest.fixture
def cluster(tmp_path):
    with dask_cluster(tmp_path / "dask", workers=2) as started:
        yield started


def test_the_same_bytes_as_a_local_build_and_an_abort_fails_one_target(space, cluster, tmp_path):
    more = '[kernel.aborts]\npipeline = "upstream"\nchips = "gfx942"'
    space.project(more=more, a=scale(), b=case("tanh"), aborts=case("clamp-vector"))
    before = set(cluster.client.nthreads())
    run = space.build("--cluster", cluster.address, status=1)
    assert "Cannot select" in run.err and run.json["tasks"]["failed"] == 1 and run.runs == 5
    assert tree(space.out) == space.clean_build(tmp_path / "local")
    assert set(cluster.client.nthreads()) == before
    assert sum(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 15


STALL_ONCE = """import os, time
def rewrite(op, options):
    if not os.path.exists(options["flag"]):
        with open(options["flag"] + ".new", "w") as file:
            file.write(str(os.getsid(0)))
        os.rename(file.name, options["flag"])
        time.sleep(100)
"""


def stalled_build(space, cluster, flag):
    """A running build, and the worker on which one of its jobs has stalled."""
    space.write("stall.py", STALL_ONCE)
    step = f'[pass.stall]\nrewrite = "stall.py"\nafter = "outline"\nwith.flag = "{flag}"'
    space.write("p.toml", f'extends = "rocdl"\n{step}')
    space.project(more='pipeline = "p.toml"', k=scale())
    build = subprocess.Popen([*COMMAND, "build", "--cluster", cluster.address], stderr=subprocess.PIPE, text=True)
    wait_until(flag.exists)
    # The session is that of our own worker, whose nursery is a child of Dask's.
    parent = flag.read_text()
    for _ in range(2):
        parent = int(re.search(r"PPid:\s+(\d+)", Path(f"/proc/{parent}/status").read_text())[1])
    return build, next(worker for worker in cluster.workers if worker.pid == parent)


def test_a_killed_workers_task_is_run_again(space, cluster, tmp_path):
    build, worker = stalled_build(space, cluster, tmp_path / "stalled")
    worker.kill()
    assert "error" not in build.communicate(timeout=90)[1] and build.returncode == 0
    assert tree(space.out) == space.clean_build(tmp_path / "local")


def test_a_killed_scheduler_fails_the_build(space, cluster, tmp_path):
    build, _ = stalled_build(space, cluster, tmp_path / "stalled")
    cluster.scheduler.kill()
    error = build.communicate(timeout=90)[1]
    assert build.returncode == 1 and "the cluster could not run the job" in error and "Traceback" not in error


def test_a_worker_with_another_toolchain_is_refused(space, tmp_path):
    for name in ("rocdl_build", "pipelines"):
        shutil.copytree(ROOT / name, tmp_path / "other" / name)
    with (tmp_path / "other/rocdl_build/spec/chips.py").open("a") as file:
        file.write("# another release\n")
    space.project(k=scale(), more_work=case("tanh"))
    with dask_cluster(tmp_path / "dask", workers=0) as cluster:
        cluster.add_worker({"PYTHONPATH": str(tmp_path / "other")})
        error = space.build("--cluster", cluster.address, status=1).err
        assert "every worker is refused; it has another toolchain (rocdl-build)" in error
        cluster.add_worker()
        assert space.build("--cluster", cluster.address).err.count("is refused") == 1
    assert tree(space.out) == space.clean_build(tmp_path / "local")


def test_a_scheduler_that_is_not_there(space):
    address = f"tcp://{HOST}:{free_ports(1)[0]}"
    assert "cannot reach the Dask scheduler" in space.project(k=scale()).build("--cluster", address, status=2).err
