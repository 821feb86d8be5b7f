"""After any accident, the next build is right."""

import contextlib
import functools
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from servers import wait_until
from support import COMMAND, DOIT, ROOT, Workspace, case, kernel, scale, tool, tree
from watching import HANDED_OVER, watching

from rocdl_build.build.memory import Memory
from rocdl_build.build.selection import Selection
from rocdl_build.build.services import RunOptions
from rocdl_build.cache.identity import own_identity
from rocdl_build.doit.runner import run_build
from rocdl_build.spec.project import load_project

MANY_OPS = "%v0 = memref.load %data[%t] : memref<?xf32>\n"
MANY_OPS += "".join(f"%v{n + 1} = math.tanh %v{n} : f32\n" for n in range(100))
MANY_OPS += "memref.store %v100, %data[%t] : memref<?xf32>"


def start(space, command=(*COMMAND, "build"), **more):
    return subprocess.Popen(
        command, cwd=space.root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **more
    )


def processes_in(folder):
    """Workers, their linkers and their nursery all have their standard error there."""
    found = []
    for link in Path("/proc").glob("[0-9]*/fd/2"):
        with contextlib.suppress(OSError):
            if os.readlink(link).startswith(str(folder)):
                found.append(link)
    return found


@pytest.mark.parametrize("flags", [[], ["--kernel", "nope"], ["--nonsense"], ["-o", "elsewhere"], ["-j", "1"]])
def test_a_worker_that_starts_early_for_nothing_leaves_nothing(space, tmp_path, flags):
    (scratch := tmp_path / "scratch").mkdir()
    space.project(k=scale()).build()
    before = tree(space.out)
    os.utime("kernels/k.mlir", (time.time() + 9,) * 2)
    done = subprocess.run([*COMMAND, "build", *flags], env=os.environ | {"TMPDIR": str(scratch)}, capture_output=True)
    assert done.returncode == (2 if {"nope", "--nonsense"} & set(flags) else 0) and b"Traceback" not in done.stderr
    wait_until(lambda: not processes_in(scratch), 20)
    assert not list(scratch.iterdir()) and tree(space.out) == before


@pytest.mark.parametrize("line", ["sources = 3", "sources = [3]", "directory = []", "sources = ["])
def test_the_early_start_leaves_a_wrong_project_file_to_the_build(space, line):
    space.project(k=scale()).build()
    space.write("rocdl-build.toml", f'[build]\nchips = "gfx942"\n{line}\n')
    assert space.build(status=2).err.startswith("rocdl-build.toml:")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_no_worker_outlives_its_build(space, tmp_path, how):
    (scratch := tmp_path / "scratch").mkdir()
    space.write("hang.py", "def rewrite(op, options):\n    open(options['flag'], 'w').close()\n    10**10**9\n")
    step = f'[pass.hang]\nrewrite = "hang.py"\nafter = "binary"\nwith.flag = "{tmp_path}/hanging"'
    space.write("p.toml", f'extends = "rocdl"\n{step}')
    space.project(more='pipeline = "p.toml"', k=scale())
    build = start(space, env=os.environ | {"TMPDIR": str(scratch)})
    wait_until((tmp_path / "hanging").exists)
    assert len(processes_in(scratch)) >= 4  # the nursery, a worker, its keeper and its linker
    build.send_signal(how)
    assert "Traceback" not in build.communicate()[1] and build.returncode in (-how, 128 + how)
    wait_until(lambda: not processes_in(scratch), 20)
    space.project().build()
    assert tree(space.out) == space.clean_build(tmp_path / "clean")


@pytest.mark.parametrize("module", ["rocdl_build.cli.early_start", "rocdl_build.cli.main", "rocdl_build.doit.runner"])
def test_ctrl_c_while_the_program_loads(space, module):
    space.project(k=scale())
    hook = f"lambda event, given: event == 'import' and given[0] == {module!r} and signal.raise_signal(signal.SIGINT)"
    space.write("hooks/sitecustomize.py", f"import signal, sys\nsys.addaudithook({hook})")
    environment = os.environ | {"PYTHONPATH": f"{space.root}/hooks:{ROOT}"}
    build = start(space, env=environment)
    assert (build.communicate()[1], build.returncode) == ("rocdl-build: interrupted\n", 130)


def test_doits_processes_leave_no_worker_folder(space, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    space.project(k=scale())
    for level in (2, 1):
        space.doit("-n", "2", "-P", "process", f"opt-level={level}", env={"TMPDIR": str(scratch)})
        assert not list(scratch.iterdir())


def test_a_manifest_that_is_nested_too_deeply(space, tmp_path):
    space.project(k=scale(), other=scale("3.0")).build()
    space.write("build/manifest.json", '{"a":' + "[" * 200_000)
    assert "build/manifest.json: error: not a manifest" in space.run("verify", status=2).err
    space.write("kernels/k.mlir", scale("4.0"))
    space.build("--kernel", "k")
    assert tree(space.out) == space.clean_build(tmp_path / "clean")


def test_a_full_disk(space, tmp_path):
    """A limit on file size makes the same writes fail, and needs no privileges."""
    space.project(k=scale()).build()
    shutil.rmtree(space.out)
    run = space.build(status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)))
    assert "error: cannot write: File too large" in run.err
    space.build()
    assert tree(space.out) == space.clean_build(tmp_path / "clean")


@pytest.mark.parametrize(
    ("mount", "cause"),
    [
        ("noexec", "is mounted noexec, and the linker is started from it"),
        ("size=12k", "is full"),
        ("size=20k", "is full"),
        ("size=40k", "is full"),
        ("nr_inodes=8", "is full"),
    ],
)
def test_a_bad_tmpdir_is_not_blamed_on_the_kernel(space, tmp_path, mount, cause):
    (scratch := tmp_path / "scratch").mkdir()
    script = f'mount -t tmpfs -o {mount} none "$TMPDIR" && exec "$@"'
    mounted = [tool("unshare"), "--map-root-user", "--mount", "sh", "-c", script, "-"]
    if subprocess.run([*mounted, "true"], env=os.environ | {"TMPDIR": str(scratch)}).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    space.project(["gfx942"], k=kernel("%data: memref<?xf32>", MANY_OPS))
    error = space.build("-j1", command=[*mounted, *COMMAND], env={"TMPDIR": str(scratch)}, status=2).err
    assert f"rocdl-build: error: the temporary folder {scratch} {cause}; set TMPDIR" in error and "k.mlir" not in error


def test_our_own_bug_is_reported_as_ours(space, tmp_path):
    for name in ("rocdl_build", "pipelines"):
        shutil.copytree(ROOT / name, tmp_path / "broken" / name)
    space.project(k=case("clamp-f64"))
    for file, line in (
        ("rewrites/clamp.py", "            source, low"),
        ("artifacts/bundle.py", "    entries = {"),
        ("plan/matrix.py", "    order = "),
    ):
        path = tmp_path / "broken/rocdl_build" / file
        good = path.read_text()
        path.write_text(good.replace(line, line.replace(line.strip(), f"[][1]; {line.strip()}"), 1))
        environment = {"PYTHONPATH": str(tmp_path / "broken")}
        for error in (space.build(env=environment, status=1).err, space.doit(env=environment, status=1).err):
            assert "rocdl-build: error: internal error: IndexError" in error and "k.mlir" not in error
            assert "a bug in rocdl-build" in error and "--traceback" in error
        traced = subprocess.run(
            [*COMMAND, "build", "--traceback"], env=os.environ | environment, capture_output=True, text=True
        )
        assert traced.returncode == 1 and f'{file}", line' in traced.stderr
        path.write_text(good)


def test_a_cache_that_cannot_be_written_costs_a_warning(space, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    run = space.project(k=scale()).build()
    assert run.err.count("warning: cannot write to the cache") == 1 and run.runs == 2


def test_builds_at_once_in_one_folder_and_on_one_cache(space, tmp_path):
    kernels = {f"k{number}": scale(f"{number}.5") for number in range(3)}
    other = Workspace(tmp_path / "other").project(**kernels)
    builds = [start(space.project(**kernels)), start(space, DOIT), start(other)]
    assert [(build.communicate()[1], build.returncode)[1] for build in builds] == [0, 0, 0]
    assert tree(space.out) == tree(other.out) == space.clean_build(tmp_path / "clean")


def damage(rng, path):
    data = bytearray(path.read_bytes())
    if data and rng.random() < 0.6:
        data[rng.randrange(len(data))] ^= rng.choice([1, 128])
    else:
        del data[rng.randrange(len(data) + 1) :]
    path.write_bytes(data)


@pytest.mark.parametrize("seed", range(6))
def test_incremental_equals_clean_after_any_edits_and_faults(space, tmp_path, seed):
    check_random_history(space, tmp_path, seed, [space.build, space.doit])


@pytest.mark.parametrize("seed", range(6, 8))
def test_incremental_equals_clean_through_a_watch(space, tmp_path, seed):
    """The watch builds while the files are edited and damaged."""
    with watching(space.project(x=scale())):
        check_random_history(space, tmp_path, seed, [functools.partial(space.build, command=HANDED_OVER)])


def check_random_history(space, tmp_path, seed, builders):
    rng, cache = random.Random(seed), tmp_path / "cache"

    def edit_source():
        modules = [scale(rng.choice(["2.0", "3.0"]), name) for name in rng.sample(["a", "b", "c"], rng.randint(1, 2))]
        source = rng.choice(["".join(modules)] * 4 + [case("mfma"), "not mlir"])
        space.write(f"kernels/{rng.choice('xyz')}.mlir", "// comment\n" * rng.randrange(2) + source)

    def remove_source():
        (space.root / f"kernels/{rng.choice('yz')}.mlir").unlink(missing_ok=True)

    def edit_project():
        more = [
            f"[chip.{rng.choice(['cdna', 'rdna'])}]\nopt-level = {rng.choice([1, 2])}",
            "[output]\nheader = true",
            "[output]\nassembly = true",
            "",
        ]
        write_project(rng.sample(["gfx90a", "gfx942", "gfx1100"], rng.randint(1, 2)), rng.choice(more))

    def write_project(chips, more):
        space.project(chips, f'pipeline = "p.toml"\n{more}')

    def edit_chip_table():
        """An early step that comes to depend on the chip splits a stage, and renumbers the later ones."""
        setting = rng.choice(["max-block-size = 256", "max-block-size = 1024", "wave-size = 64", "med3 = false"])
        write_project(["gfx942", "gfx1100"], f"[chip.gfx1100]\n{setting}")

    def edit_pipeline():
        tables = [
            '[pass.x]\nrun = "cse"\nafter = "group:loops"\nstage = "tidy"',
            '[pass.y]\nrun = "canonicalize"\nafter = "outline"\nwhen.family = "rdna"',
            '[pass.binary]\nstage = "last"',
            '[pass.gpu-to-llvm]\nstage = "host"',
            "[pass.share]\ndrop = true",
            '[pass.lower-affine]\nmove = true\nafter = "outline"',
        ]
        space.write("p.toml", "\n".join(['extends = "rocdl"', *rng.sample(tables, rng.randint(0, 2))]))

    def damage_cache():
        for path in sorted(cache.glob("v1/*/[!.]*")):
            rng.choice([lambda path: damage(rng, path), Path.unlink, Path.stat])(path)

    def lose_outputs():
        # A watch may be removing files too.
        with contextlib.suppress(FileNotFoundError):
            for name in tree(space.out):
                rng.choice([Path.unlink, Path.stat, Path.stat])(space.out / name)

    def damage_state():
        if (path := space.out / ".rocdl-build/doit.json").exists():
            damage(rng, path)

    def kill_a_build():
        build = start(space)
        for _ in range(rng.randrange(3)):
            build.stderr.readline()
        build.kill()
        build.communicate()

    def partial_build():
        space.build("--kernel", "x", status=None)

    edit_pipeline()
    space.project(more='pipeline = "p.toml"', x=scale(), y=scale("3.0")).build()
    events = [
        edit_source,
        edit_source,
        remove_source,
        edit_project,
        edit_chip_table,
        edit_pipeline,
        edit_pipeline,
        damage_cache,
        lose_outputs,
        damage_state,
        kill_a_build,
        partial_build,
    ]
    for step in range(4):
        history = rng.choices(events, k=5)
        for event in history:
            event()
        rng.choice(builders)(status=None)
        assert tree(space.out) == space.clean_build(tmp_path / f"clean{step}"), [each.__name__ for each in history]


def test_what_a_killed_build_added_goes_when_its_edit_is_undone(space):
    space.project(k=scale()).build()
    before, state = tree(space.out), space.out / ".rocdl-build/doit.json"
    saved = state.read_bytes()
    space.project(k=scale() + scale("3.0", "second"), new=scale()).build("--kernel", "k", "--kernel", "new")
    # As a kill leaves it: files of the new project, and doit's state and all other files of the old one.
    state.write_bytes(saved)
    for name, data in before.items():
        (space.out / name).write_bytes(data)
    (space.root / "kernels/new.mlir").unlink()
    space.project(k=scale()).build()
    assert tree(space.out) == before


def test_a_worker_does_not_import_pytorch(space):
    """FlyDSL's package would, and that takes seconds."""
    space.write("packages/torch.py", "raise SystemExit('torch was imported')")
    path = os.pathsep.join([str(space.root / "packages"), os.environ.get("PYTHONPATH", "")])
    assert space.project(["gfx942"], k=scale()).build(env={"PYTHONPATH": path}).runs == 1


def test_a_failed_build_lists_remembered_kernels_though_the_state_is_lost_under_it(space, tmp_path, monkeypatch):
    def build():
        return run_build(load_project(space.root / "rocdl-build.toml", None), options, Selection())

    options = RunOptions(jobs=1, memory=Memory(own_identity()))
    space.project(x=scale())
    assert build().ok
    space.project(x=scale(), y="not mlir")
    monkeypatch.setattr("rocdl_build.doit.state.read_tasks", lambda path: {})
    assert not build().ok and space.manifest()["kernels"]["x"]["targets"]
    assert tree(space.out) == space.clean_build(tmp_path / "clean")
