"""What a job does to its process, and what the machine withholds, reaches no other job and leaves nothing behind."""

import os
import subprocess
import sys

import pytest
from support import COMMAND, DOIT, scale, tree

import rocdl_build

STEP = '[pass.own]\nrewrite = "own.py"\nafter = "outline"'
AS_PROCESS_1 = """
import ctypes, os, sys, rocdl_build
ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER
rocdl_build.compile_string(sys.argv[1], ["gfx942", "gfx1100"])
print(*open(f"/proc/self/task/{os.getpid()}/children"))
"""


def with_rewrite(space, body, **sources):
    space.write("own.py", f"import os, sys, time\ndef rewrite(op, options):\n    {body}\n")
    space.write("p.toml", f'extends = "rocdl"\n{STEP}')
    return space.project(["gfx942"], 'pipeline = "p.toml"', **sources)


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.mark.parametrize("in_child", ["None", "sys.exit(0)", "1 / 0"])
def test_a_fork_of_a_rewrite_answers_no_job(space, in_child):
    sources = {"a": scale("2.0"), "b": scale("3.0")}
    with_rewrite(space, f"os.waitpid(child, 0) if (child := os.fork()) else {in_child}", **sources).build("-j1")
    for name, source in sources.items():
        expected = rocdl_build.compile_string(source, ["gfx942"])["gfx942"]["kernels"]
        assert (space.out / name / "gfx942/kernels.hsaco").read_bytes() == expected


def test_a_rewrite_finds_no_file_of_an_earlier_job(space):
    body = 'assert not os.listdir(), os.listdir(); open("log.txt", "w").close()'
    assert with_rewrite(space, body, a=scale("2.0"), b=scale("3.0")).build("-j1").runs == 2


@pytest.mark.parametrize(
    ("body", "message"),
    [("os._exit(77)", "the compiler crashed (exit status 77)"), ("raise KeyboardInterrupt", "step 'own' raised Keyb")],
)
def test_a_rewrite_that_ends_oddly_is_reported_at_once(space, body, message):
    assert message in with_rewrite(space, body, k=scale()).build(status=1).err


def test_many_jobs_under_a_low_limit_on_open_files(space, scratch):
    with_rewrite(space, "time.sleep(0.3)", **{f"k{n}": scale(f"{n}.5") for n in range(12)})
    limited = ["sh", "-c", 'ulimit -n 72 && exec "$@"', "-", *COMMAND]
    assert space.build("-j64", command=limited, env={"TMPDIR": str(scratch)}).runs == 12
    assert not list(scratch.iterdir())


def test_doits_forks_remove_their_workers_folders(space, scratch):
    space.project(["gfx942", "gfx1100"], k=scale())
    subprocess.run([*DOIT, "-n", "2", "-P", "process"], env=os.environ | {"TMPDIR": str(scratch)}, check=True)
    assert space.hsaco("gfx1100").is_file() and not list(scratch.iterdir())


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_build_needs_no_standard_stream(space, tmp_path, closed):
    space.project(k=scale())
    subprocess.run(["sh", "-c", f'exec "$@" {closed}', "-", *COMMAND, "build"], check=True)
    assert tree(space.out) == space.clean_build(tmp_path / "clean")


def test_an_odd_temporary_folder_works_or_is_named(space, tmp_path):
    (broken := tmp_path / "a\nb").mkdir()
    assert "has a line break in its name" in space.project(k=scale()).build(env={"TMPDIR": str(broken)}, status=2).err
    assert space.build(env={"TMPDIR": "."}).runs == 2


def test_no_zombie_is_left_to_a_caller_that_adopts_orphans():
    done = subprocess.run([sys.executable, "-c", AS_PROCESS_1, scale()], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == ""
