"""`watch` builds on every save, and a build that it takes over is the build that would have run without it."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from servers import wait_until
from support import COMMAND, ROOT, Workspace, case, kernel, scale, tree
from watching import HANDED_OVER, watching

MANY_REGISTERS = kernel(
    "%data: memref<?xf32>",
    """%v = vector.load %data[%t] : memref<?xf32>, vector<32xf32>
    gpu.barrier
    vector.store %v, %data[%t] : memref<?xf32>, vector<32xf32>
    gpu.barrier
    %w = arith.mulf %v, %v : vector<32xf32>
    vector.store %w, %data[%t] : memref<?xf32>, vector<32xf32>""",
)
# It hears of no save, and never looks of its own accord.
DEAF = [
    sys.executable,
    "-c",
    "from rocdl_build.cli.resident import saves, watch; saves.Saves.follow = lambda *_: None; "
    "watch._LOOK_SECONDS = 1e6; from rocdl_build.cli.entry import main; main()",
]
# It acts on events alone.
ATTENTIVE = [*DEAF[:2], DEAF[2].replace("saves.Saves.follow = lambda *_: None; ", "")]


def holding_step(space, tmp_path):
    """A project whose IR, if it has a 7.0, stays in a step for as long as the file `hold` is there."""
    hold, held = tmp_path / "hold", tmp_path / "held"
    space.write(
        "hold.py",
        f"""import os, time
def rewrite(op, options):
    if "7.0" in str(op):
        with open("{held}.new", "w") as file:
            file.write(str(os.getpid()))
        os.rename("{held}.new", "{held}")
        while os.path.exists("{hold}"):
            time.sleep(0.02)
""",
    )
    hold.touch()
    space.extending('[pass.hold]\nrewrite = "hold.py"\nafter = "outline"', ["gfx942"])
    return hold, held


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


def test_every_kind_of_save_is_built(space, tmp_path):
    space.write("lib/half.mlir", "func.func private @unused() { return }")
    space.write("gen.py", f"print({scale('5.0')!r})")
    space.write("t.mlir.in", scale("${factor}"))
    space.write("mark.py", "def rewrite(op, options): pass")
    tables = """[kernel.k]\nlink = "lib/half.mlir"\n[kernel.t]\nsource = "t.mlir.in"\nparams.factor = 4.0
    [kernel.g]\ngenerate.command = ["python", "gen.py"]"""
    space.extending('[pass.mark]\nrewrite = "mark.py"\nafter = "outline"', ["gfx942"], tables)
    with watching(space, command=ATTENTIVE) as watch:
        watch.until("3 code objects in build (3 back-end runs")
        os.replace(space.write("kernels/.k.tmp", MANY_REGISTERS), space.root / "kernels/k.mlir")
        assert re.search(r"^k @main: vgprs \d+ → \d\d.* \[gfx942\]$", watch.until("(1 back-end run"), re.M)
        space.write("t.mlir.in", scale("${factor + 5}"))
        assert "t @main: the same registers [gfx942]" in watch.until("(1 back-end run")
        space.write("gen.py", f"print({scale('6.0')!r})")
        watch.until("g @main")
        space.write("lib/half.mlir", "nonsense")
        watch.until("lib/half.mlir:1:1: error")
        space.write("lib/half.mlir", "")
        watch.until("3 code objects")
        space.write("mark.py", "def rewrite(op, options): print('marked')")
        watch.until("marked")
        space.write("kernels/new.mlir", scale("6.0"))
        watch.until("4 code objects")
        space.write("rocdl-build.toml", "[build")
        watch.until("invalid TOML")
        space.project(["gfx942", "gfx1100"])
        watch.until("4 code objects")
        (space.root / "kernels/new.mlir").unlink()
        watch.until("2 code objects")
    assert tree(space.out) == space.clean_build(tmp_path / "clean")


def test_a_source_in_a_new_folder_is_found(space):
    space.write("kernels/a/k.mlir", scale())
    (space.root / "kernels/b").mkdir()
    space.write("rocdl-build.toml", '[build]\nsources = "kernels/**/*.mlir"\nchips = ["gfx942"]')
    with watching(space) as watch:
        watch.until("1 code object")
        space.write("kernels/b/other.mlir", scale())
        watch.until("2 code objects")


def test_a_build_sees_a_save_that_no_event_told_of_and_is_as_it_would_be_alone(space, tmp_path):
    alone = Workspace(tmp_path / "alone")
    for each in (space, alone):
        each.project(k=scale(), old=case("older-syntax"))

    def same(*arguments, cwd="."):
        handed = space.run("build", *arguments, command=HANDED_OVER, cwd=space.root / cwd, status=None)
        own = alone.run("build", *arguments, cwd=alone.root / cwd, status=None, env={"ROCDL_BUILD_CACHE": str(tmp_path / "other")})  # fmt: skip
        for run in (handed, own):
            run.out, run.err = re.sub(r'[\d.]+ s\)|"seconds.*', "", run.out), sorted(run.err.splitlines())
        assert handed == own and tree(space.out) == tree(alone.out)
        return handed

    def save(name, text):
        for each in (space, alone):
            stamp = (each.root / name).stat()
            os.utime(each.write(name, text), ns=(stamp.st_atime_ns, stamp.st_mtime_ns))

    alone.build(env={"ROCDL_BUILD_CACHE": str(tmp_path / "other")})
    with watching(space, command=DEAF) as watch:
        watch.until("code objects")
        assert "warning" in str(same("--json").err)
        save("kernels/k.mlir", scale("3.0"))
        assert "in ../build (2 back-end runs" in same(cwd="kernels").out
        save("build/k/00-input.mlir", (space.out / "k/00-input.mlir").read_text().replace("3", "4"))
        same("--json", "-C", ".")
        save("kernels/k.mlir", case("mfma"))
        assert same().status == 1
        assert same("--set", "opt-level=9", "--json").status == 2
        same("--kernel", "old", "--set", "opt-level=1", "--until", "device", "-j1")
        save("kernels/k.mlir", scale())
        same("--json")


def test_a_build_goes_on_alone_when_the_watch_cannot_stand_in(space, tmp_path):
    def is_alone(*arguments, **more):
        script = "import sys; from rocdl_build.cli.entry import main; main(); print(*sys.modules)"
        run = space.run("-c", script, "build", *arguments, command=[sys.executable], **more)
        assert "1 code object in build" in run.out
        assert "msgspec" in run.out.split() or not {"argparse", "typing", "pathlib"} & set(run.out.split())
        return "msgspec" in run.out.split()

    with watching(space.project(["gfx942"], k=scale())) as watch:
        watch.until("1 code object")
        assert not is_alone()
        assert "is watching this folder" in space.run("watch", status=2).err
        assert is_alone(env={"ROCDL_BUILD_CACHE": str(tmp_path / "other")})
        watch.until("a build went on alone, since ROCDL_BUILD_CACHE differs")
        assert is_alone("--summary", "/dev/stdout")
        shutil.copy(space.root / "rocdl-build.toml", space.root / "other.toml")
        assert is_alone("-C", "other.toml")
        assert "unrecognized arguments" in space.run("build", "--nonsense", status=2).err
        with watch.suspended():
            assert is_alone()
        assert not is_alone()
        watch.process.kill()
        watch.process.wait()
        assert is_alone()
    with watching(space):
        assert not is_alone()


def test_the_socket_is_in_a_folder_of_the_users_alone(space, tmp_path):
    environment, meeting = {"TMPDIR": str(tmp_path)}, tmp_path / f"rocdl-build-watch-{os.geteuid()}"
    with watching(space.project(["gfx942"], k=scale()), env=environment):
        assert meeting.stat().st_mode & 0o777 == 0o700 and [path.is_socket() for path in meeting.iterdir()] == [True]
        space.run("build", command=HANDED_OVER, env=environment)
        meeting.chmod(0o755)
        refused = subprocess.run([*HANDED_OVER, "build"], env=os.environ | environment, capture_output=True, text=True)
        assert "rocdl_build.cli.main" in refused.stderr
    assert not list(meeting.iterdir())
    assert "must be yours alone" in space.run("watch", env=environment, status=2).err


def test_a_watch_of_other_code_takes_no_build_and_starts_again_when_its_code_changes(space, tmp_path):
    for name in ("rocdl_build", "pipelines"):
        shutil.copytree(ROOT / name, tmp_path / "other" / name)
    environment = {"PYTHONPATH": str(tmp_path / "other")}
    with watching(space.project(["gfx942"], k=scale()), env=environment) as watch:
        watch.until("1 code object")
        assert space.build().runs == 0
        watch.until("the version of rocdl-build differs")
        with open(tmp_path / "other/rocdl_build/limits.py", "a") as file:
            file.write("# another release\n")
        space.build(env=environment)
        watch.until("starting again")
        watch.until("1 code object")
        assert space.run("build", "--json", command=HANDED_OVER, env=environment).runs == 0


def test_the_first_error_comes_at_once_and_a_newer_save_stops_useless_work(space, tmp_path):
    _, held = holding_step(space, tmp_path)
    space.project(["gfx942"], 'pipeline = "p.toml"', k=scale("7.0"), wrong="nonsense")
    with watching(space, "-j2") as watch:
        assert "code object" not in watch.until("wrong.mlir:1:1: error")
        wait_until(held.exists)
        space.write("kernels/k.mlir", scale())
        assert watch.until("1 task failed; 1 code object").count("error") == 1
        wait_until(lambda: not is_running(held.read_text()))


@pytest.mark.parametrize("ended", ["build", "watch", "suspended"])
def test_one_side_ends_in_the_middle_of_a_build(space, tmp_path, ended):
    hold, held = holding_step(space, tmp_path)
    with watching(space, command=DEAF) as watch:
        watch.until("1 code object")
        space.write("kernels/k.mlir", scale("7.0"))
        build = subprocess.Popen([*COMMAND, "build"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        wait_until(held.exists)
        job = held.read_text()
        if ended == "build":
            build.send_signal(signal.SIGINT)
        else:
            watch.process.send_signal(signal.SIGKILL if ended == "watch" else signal.SIGTSTP)
        wait_until(lambda: not is_running(job))
        hold.unlink()
        out, errors = build.communicate(timeout=120)
        watch.process.send_signal(signal.SIGCONT)
        if ended == "build":
            assert (build.returncode, out, errors) == (130, "", "rocdl-build: interrupted\n")
            assert space.run("build", "--json", command=HANDED_OVER).runs == 1
        else:
            assert build.returncode == 0 and out.startswith("1 code object in build (1 back-end run")


def test_only_the_affected_tests_run_again(space):
    check = "import numpy as np\ndef check(kernels):\n    kernels.launch('main', x := np.ones(64, 'f'), block=64)\n    assert x[0] < 5\n"
    space.write("checks.py", check)
    space.project(["gfx942"], '[test.all]\nkernel = "*"\ncheck = "checks.py:check"', a=scale(), b=scale("3.0"))
    with watching(space, "--test") as watch:
        watch.until("2 passed on the simulator")
        space.write("kernels/b.mlir", scale("6.0"))
        assert "error: test all of b" in watch.until("1 passed (1 cached), 1 failed")
        space.write("checks.py", check.replace("< 5", "< 7"))
        watch.until("2 passed on the simulator")


def test_a_watch_whose_folder_is_replaced_stops_and_says_so(space):
    with watching(space.project(["gfx942"], k=scale())) as watch:
        watch.until("1 code object")
        with watch.suspended():  # or it would write in the folder while that is being deleted
            shutil.rmtree(space.root)
            space.project(["gfx942"], k=scale())
        watch.until("project: error: this folder was moved, deleted or replaced")
        assert watch.process.wait(30) == 2


def test_a_log_names_only_the_first_tasks_unless_asked(space):
    space.project(["gfx942"], **{f"k{number}": scale() for number in range(15)})
    lines = space.build().err.splitlines()
    assert len([line for line in lines if ":" in line]) == 20 and "and more; --verbose names every task" in lines
    shutil.rmtree(space.out)
    assert len(space.build("-v").err.splitlines()) == 30
