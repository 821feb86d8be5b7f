"""`rocdl-build test` and `doit test`."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hip_support import hip  # noqa: F401
from servers import dask_cluster, wait_until
from support import ROOT, Workspace, case, scale, tree

# ruff: noqa: F811

CHECKS = """import numpy as np

def doubles(kernels, block=64):
    data = np.arange(64, dtype=np.float32)
    kernels.launch("main", data, block=block)
    print("it became", data[1], "on", kernels.chip)
    assert data.tolist() == list(range(0, 128, 2))
"""
TABLE = '[test.k]\ncheck = "checks.py:doubles"\n'
PROGRAM = """func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %memory = memref.alloc() : memref<1xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %answer = arith.constant 42 : i32
    memref.store %answer, %memory[%c0] : memref<1xi32>
    gpu.terminator
  }
  %read = memref.load %memory[%c0] : memref<1xi32>
  vector.print %read : i32
  // CHECK: 42
  return
}
"""


def project(space, more=TABLE, chips=("gfx942",), checks=CHECKS, **kernels):
    space.write("checks.py", checks)
    return space.project(chips, more, **kernels or {"k": scale()})


def results(space, *arguments, **more):
    return space.run("test", "--json", *arguments, **more).json["tests"]


def endings(space, *arguments, **more):
    return ["cached" if item["cached"] else item["status"] for item in results(space, *arguments, **more)]


def did_work(run):
    return run.json["tasks"]["built"] + run.json["tasks"]["cached"] > 0


def test_init_writes_a_test_that_passes_and_can_fail(space):
    space.run("init")
    table = [line.split() for line in space.run("test").out.splitlines()]
    assert table[:2] == [["kernel", "test", "gfx90a", "gfx942", "gfx1100"], ["fill", "fill", *["passed"] * 3]]
    space.write("kernels/fill.mlir", (space.root / "kernels/fill.mlir").read_text().replace("math.tanh", "math.sin"))
    run = space.run("test", status=1)
    assert run.out.count("FAILED") == 3 and run.err.count("checks.py:7: error: test fill: Not equal") == 1


def test_every_example_has_a_test_that_passes(space):
    shutil.copytree(ROOT / "examples", space.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build"))
    tested = {(item["kernel"], item["target"]) for item in results(space) if item["status"] == "passed"}
    assert tested == {
        (name, target) for name, kernel in space.manifest()["kernels"].items() for target in kernel["targets"]
    }
    assert {name.partition(".")[0] for name, _ in tested} == {
        path.name.partition(".")[0] for path in [*space.root.glob("kernels/*"), *space.root.glob("gen/*.py")]
    }


def test_only_a_change_that_matters_reruns_a_test(space):
    project(space, TABLE + 'inputs = "data/*"').write("data/a", "1")
    assert (endings(space), endings(space)) == (["passed"], ["cached"])
    space.write("kernels/k.mlir", "// A comment.\n// CHECK: unused\n" + scale())
    assert endings(space) == ["cached"]
    shutil.rmtree(space.out)
    assert endings(space) == ["cached"]
    for name, content in {"checks.py": CHECKS + "\n", "data/a": "2", "data/b": ""}.items():
        space.write(name, content)
        assert endings(space) == ["passed"], name
    assert endings(space, "--set", "opt-level=1") == ["passed"]
    space.write("kernels/k.mlir", scale("3.0"))
    assert endings(space, status=1) == ["failed"]


def test_a_failure_is_not_cached_and_tests_leave_the_build_alone(space, tmp_path):
    flaky = f"\ndef flaky(kernels):\n    open({str(tmp_path / 'flag')!r})\n    doubles(kernels)"
    project(space, '[test.k]\ncheck = "checks.py:flaky"', checks=CHECKS + flaky).build()
    outputs = tree(space.out)
    for ending, status in (("failed", 1), ("passed", 0)):
        assert endings(space, status=status) == [ending]
        assert tree(space.out) == outputs and space.manifest()["complete"] and not did_work(space.build())
        (tmp_path / "flag").touch()
    assert space.run("explain", "--json").json["would_run"] == {}


def test_what_one_test_imports_does_not_reach_the_next(space):
    """Importing ml_dtypes teaches NumPy its names."""
    tables = "".join(f'[test.{name}]\nkernel = "k"\ncheck = "{name}.py:doubles"\n' for name in "abc")
    project(space, tables)
    for name, first_line in {"a": "import ml_dtypes", "b": "", "c": "import ml_dtypes"}.items():
        space.write(f"{name}.py", f"{first_line}\n{CHECKS}    np.zeros(1, 'bfloat16')\n")
    assert endings(space, "-j1", status=1) == ["passed", "failed", "passed"]


MISTAKES = {
    "bare": ("doubles(kernels, block=2)", r"checks.py:7: error: .*: assert data.tolist\(\) == .*called from checks.py:9\n.*it became 2.0 on gfx942"),
    "long": ("assert (\n1\n== 3)", r"checks.py:\d+: error: .*: assert 1 == 3"),
    "fault": ("doubles(kernels, block=65)", r"kernels/k.mlir:4:\d+: error: .*called from checks.py:5"),
    "argument": ("kernels.launch('main', np.zeros(64))", "checks.py:9: error: .*dtype is float64, not float32"),
    "keyword": ("kernels.launch('main', blocks=2)", "checks.py:9: error: .*TypeError: .*'blocks'"),
    "idle": ("pass", "checks.py:9: error: .*ran nothing"),
    "array": ("doubles(kernels); return np.zeros(3) == 1", "checks.py:9: error: .*no verdict"),
    "false": ("doubles(kernels); return np.all([False])", "checks.py:9: error: .*returned False"),
    "file": ("open('rocdl-build.toml')", "checks.py:9: error: .*FileNotFoundError.*`inputs`"),
    "module": ("import unlisted", "checks.py:9: error: .*No module named 'unlisted'.*`inputs`"),
    "exit": ("raise SystemExit(0)", "checks.py:9: error: .*SystemExit"),
    "vanish": ("import os; os._exit(0)", "checks.py: error: .*ended its own process"),
    "crash": ("print('so far'); import ctypes; ctypes.string_at(0)", r"checks.py:9: error: .*crashed \(Segmentation fault\).*so far"),
    "syntax": ("(", "checks.py:9: error: .*SyntaxError"),
}  # fmt: skip


def test_a_failure_has_its_place_and_cause(space):
    tables = "".join(f'[test.{name}]\nkernel = "k"\ncheck = "{name}/checks.py:check"\n' for name in MISTAKES)
    project(space, tables + '[test.k]\ncheck = "checks.py:dubles"')
    space.write("module/unlisted.py", "")
    for name, (body, _) in MISTAKES.items():
        space.write(f"{name}/checks.py", f"{CHECKS}\ndef check(kernels): {body}\n")
    errors = space.run("test", "--junit", "results.xml", status=1).err
    assert "checks.py: error: test k: unknown function 'dubles'; did you mean 'doubles'?" in errors
    cases = {item.get("classname"): item for item in ElementTree.parse("results.xml").iter("testcase")}
    for name, (_, pattern) in MISTAKES.items():
        text = cases[name].find("failure").text
        assert re.match(pattern, text.replace(f"{name}/", ""), re.S) and text in errors, text


def test_the_time_limit_ends_a_test_and_what_it_started(space):
    hangs = "import subprocess\ndef hangs(kernels):\n    child = subprocess.Popen(['sleep', '200'])\n    print(child.pid)\n    child.wait()"
    space.write("hangs.py", hangs)
    project(space, f'{TABLE}[test.slow]\nkernel = "k"\ncheck = "hangs.py:hangs"\ntimeout = 2')
    passed, failed = results(space, status=1)
    (error,) = failed["diagnostics"]
    assert (passed["status"], error["file"], error["line"]) == ("passed", "hangs.py", 5)
    assert "over the time limit of 2 s" in error["message"]
    command = Path("/proc", error["notes"][0].split()[-1], "cmdline")
    wait_until(lambda: not command.exists() or not command.read_bytes())


def test_the_simulators_settings(space):
    body = """%c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    scf.for %i = %c0 to %n step %c1 { memref.store %t, %out[%c0] : memref<1xindex> }"""
    source = f"gpu.module @m {{ gpu.func @main(%out: memref<1xindex>, %n: index) kernel {{\n%t = gpu.thread_id x\n{body}\ngpu.return }} }}"
    check = """import numpy as np
def racy(kernels): kernels.launch('main', np.zeros(1, np.int64), 1, block=128)
def long(kernels): kernels.launch('main', np.zeros(1, np.int64), 50)"""
    tables = """[test]
    racy = { kernel = "k", check = "checks.py:racy" }
    unchecked = { kernel = "k", check = "checks.py:racy", checks = false }
    long = { kernel = "k", check = "checks.py:long", step-limit = 10 }"""
    racy, unchecked, long = results(project(space, tables, checks=check, k=source), status=1)
    assert "race" in racy["diagnostics"][0]["message"] and unchecked["status"] == "passed"
    assert "step limit of 10" in long["diagnostics"][0]["message"]


def test_inputs_are_at_their_relative_paths(space):
    space.write("../above.txt", "above")
    space.write("data/deep/x.txt", "below")
    space.write("t/helper.py", CHECKS)
    reads = "assert (open('../above.txt').read(), open('data/deep/x.txt').read()) == ('above', 'below')"
    space.write("t/c.py", f"import helper\ndef check(kernels):\n    {reads}\n    helper.doubles(kernels)")
    project(space, '[test.k]\ncheck = "t/c.py:check"\ninputs = ["t/*.py", "data/**", "../above.txt"]')
    assert endings(space) == ["passed"]


def test_check_lines(space):
    def only_message(source, status):
        (result,) = results(project(space, "[test.k]", k=source), status=status)
        return result["cached"], *(result["diagnostics"][-1].get(key) for key in ("severity", "line", "message"))

    # The program registers no memory, and the warning of that moves with its line.
    assert only_message(PROGRAM, 0)[:3] == (False, "warning", 7)
    moved = PROGRAM.replace("\n", "\n// A comment.\n", 1).replace("i32\n  // CHECK", "i32  // CHECK")
    assert only_message(moved, 0)[:3] == (True, "warning", 8)
    assert only_message(PROGRAM.replace("CHECK: 42", "CHECK: 43"), 1)[2:] == (12, 'test k: Couldn\'t match "43".')
    assert only_message(PROGRAM + "// CHECK: {{", 1)[2] == 15
    endless = PROGRAM.replace("  return", "  cf.br ^loop\n^loop:\n  cf.br ^loop")
    assert re.search(
        r"time limit of 4 s.*\n.*it printed:\n +42",
        project(space, "[test.k]\ntimeout = 4", k=endless).run("test", status=1).err,
    )
    assert "no `// CHECK:` line" in only_message(PROGRAM.replace("CHECK", "check"), 1)[3]


def test_variants_selection_and_shards(space):
    one = '[test.one]\nkernel = "k.opt-level-1"\ncheck = "checks.py:doubles"\n'
    project(
        space,
        f"{TABLE}{one}[kernel.k]\nmatrix = {{ opt-level = [1, 2] }}",
        ["gfx942", "gfx1100"],
        k=scale(),
        other=scale(),
    )

    def ran(*flags):
        return [(item["test"], item["kernel"], item["target"]) for item in results(space, *flags)]

    assert ran("--kernel", "k.opt-level-2", "--chip", "rdna") == [("k", "k.opt-level-2", "gfx1100")]
    assert [path.parent.name for path in space.out.rglob("*.hsaco")] == ["gfx1100"]
    everything = ran()
    assert len(everything) == 6 and sorted(ran("--shard", "1/2") + ran("--shard", "2/2")) == sorted(everything)
    space.run("resume", "build/k.opt-level-1/gfx942/02-device.mlir", "-o", "edited")
    assert "no test to run" in space.run("test", "--shard", "1/999999").out
    assert "no test is for these kernels" in space.run("test", "--kernel", "other", status=2).err


def test_the_table_junit_and_the_report(space):
    odd = "\ndef odd(kernels): raise ValueError('<b>&\\x1b')"
    tables = '[test.odd]\nkernel = "k"\ncheck = "checks.py:odd"\n[test.broken]\ncheck = "checks.py:doubles"\n'
    project(
        space, f'{TABLE}{tables}[kernel.broken]\nchips = "gfx1100"', checks=CHECKS + odd, k=scale(), broken=case("mfma")
    )
    lines = space.run("test", "--junit", "out/results.xml", status=1).out.splitlines()
    assert [re.split(r"\s{2,}", line) for line in lines[1:4]] == [
        ["broken", "broken", "-", "NOT BUILT"],
        ["k", "k", "passed", "-"],
        ["k", "odd", "FAILED", "-"],
    ]
    assert lines[4].startswith("1 passed, 1 failed, 1 not built on the simulator")
    junit = ElementTree.parse("out/results.xml").getroot()
    assert [junit.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["3", "1", "1", "0"]
    assert "<b>&" in junit.find(".//failure").get("message") and "amdgpu.mfma" in junit.find(".//error").text

    def report():
        space.run("report")
        return (space.out / "report.html").read_text()

    assert all(text in report() for text in ("test k: passed", "test odd: failed", "ValueError: &lt;b&gt;&amp;"))
    space.write("checks.py", CHECKS)
    assert set(re.findall(r"test \w+: ([\w ]+)<", report())) == {"not run"}


@pytest.mark.parametrize(
    ("table", "message", "builds"),
    [
        ("", "the project has no tests", True),
        ('[test.t]\nkernel = "kk"', "rocdl-build.toml:5:1: error: test.t.kernel: unknown kernel 'kk'", False),
        ('[test.k]\ncheck = "checks.py"', "test.k.check: expected file.py:function, got 'checks.py'", False),
        ("[test.k]\nstep-limit = 9\nchecks = false", "test.k.step-limit: has no effect with checks = false", False),
        ("[test.k]\nstep-limit = 0", "test.k.step-limit: expected int >= 1", False),
        ('[test.k]\ncheck = "gone.py:f"', "rocdl-build.toml:5:1: error: test.k.check: there is no file gone.py", True),
        ('[test.k]\ninputs = "*.npy"', "test.k.inputs: '*.npy' matches no file", True),
    ],
)
def test_a_mistake_in_the_project_file(space, table, message, builds):
    assert message in project(space, table).run("test", status=2).err
    space.run("plan", status=0 if builds else 2)


def test_a_pass_is_shared_and_runs_on_a_cluster(space, tmp_path):
    remote = ["--remote-cache", f"file://{tmp_path}/shared"]
    project(space).build()
    with dask_cluster(tmp_path / "dask", workers=1) as cluster:
        assert endings(space, "--cluster", cluster.address, *remote) == ["passed"]
        assert sum(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values()) == 1
    other = project(Workspace(tmp_path / "other"))
    assert endings(other, *remote, env={"ROCDL_BUILD_CACHE": str(tmp_path / "empty")}) == ["cached"]


IMITATION = "KERNEL(main) { auto data = dispatch.memref<float>(); for (int i = 0; i < 64; i++) data[i] *= 2; }"


def test_on_a_gpu(space, hip, tmp_path):
    flags = ["--on", "gpu", "--remote-cache", f"file://{tmp_path}/shared"]
    hip.install(IMITATION)
    project(space, chips=["gfx942", "gfx1100"])
    assert endings(space) == ["passed", "passed"]
    assert (endings(space, *flags), endings(space, *flags)) == (["passed", "skipped"], ["cached", "skipped"])
    other = project(Workspace(tmp_path / "other"))
    assert endings(other, *flags, env={"ROCDL_BUILD_CACHE": str(tmp_path / "empty")}) == ["passed"]
    assert len(hip.calls("hipModuleLaunchKernel")) == 2
    assert "device 0 is gfx942" in space.run("test", *flags, "--chip", "gfx1100", status=2).err
    assert "finds no GPU" in space.run("test", *flags, env={"HIP_STAND_IN_DEVICES": ""}, status=2).err


def test_without_a_hip_runtime(space):
    run = project(space).run("test", "--on", "gpu", env={"ROCDL_BUILD_HIP_LIBRARY": "./absent.so"}, status=2)
    assert "no usable HIP runtime" in run.err


def test_only_a_named_test_runs_under_doit(space):
    project(space, k=scale("3.0")).build()
    assert "test" not in space.doit().out
    space.doit("-r", "zero")
    assert "checks.py:7: error: test k:" in space.doit("test", status=1).err
    space.write("kernels/k.mlir", scale())
    assert ".  test:k/k/gfx942" in space.doit("-n", "2", "-P", "process", "test").out
    space.doit()
    assert "-- test:k/k/gfx942" in space.doit("test").out
    space.write(
        "dodo.py", "from rocdl_build.dodo import *\ndef task_ship(): return {'actions': ['true'], 'task_dep': ['test']}"
    )
    assert re.search(r"-- test:k/k/gfx942\n.*\.  ship", space.doit().out, re.S)
    space.doit("clean")


def test_a_users_own_task_named_test(space):
    project(space, "").write("dodo.py", "from rocdl_build.dodo import *\ndef task_test(): return {'actions': ['true']}")
    assert ".  test\n" in space.doit("test").out and ".  test\n" in space.doit().out


@pytest.mark.parametrize("is_source_generated", [False, True])
def test_generated_files(space, is_source_generated):
    copies = {"gen/c.py": "checks.py", "gen/x.txt": "x"} | ({"kernels/k.mlir": "k"} if is_source_generated else {})
    generate = "yield {'name': new, 'file_dep': [old], 'targets': [new], 'actions': [f'install -D {old} {new}']}"
    checks = CHECKS + "    assert open('gen/x.txt').read() == 'right'"
    project(space, '[test.k]\ncheck = "gen/c.py:doubles"\ninputs = "gen/*.txt"', checks=checks)
    space.write(
        "dodo.py",
        f"from rocdl_build.dodo import *\ndef task_copy():\n for new, old in {json.dumps(copies)}.items(): {generate}",
    )
    if is_source_generated:
        (space.root / "kernels/k.mlir").rename(space.root / "k")
    space.write("x", "right")
    assert ".  test:k/k/gfx942" in space.doit("test").out
    space.write("x", "wrong")
    assert "gen/c.py:8: error" in space.doit("test", status=1).err
