"""The commands that show things, the terminal, and the Python API."""

import json
import os
import pty
import re
import shutil
import subprocess

import jsonschema
import pytest
import tomli
from support import COMMAND, ROOT, Workspace, case, readelf, scale, tool, tree

import rocdl_build


def test_init_writes_a_project_that_builds(space):
    space.write("new/.gitignore", "mine")
    space.run("init", "new")
    new = Workspace(space.root / "new")
    assert new.build("--summary", "logs/summary.json").runs == 3
    assert json.loads((new.root / "logs/summary.json").read_text())["codegen_runs"] == 3
    assert (new.root / ".gitignore").read_text() == "mine"
    assert "a project here already" in new.run("init", status=2).err


def test_doctor(space):
    assert [check["ok"] for check in space.run("doctor", "--json").json["checks"]] == [True] * 6
    space.write("lld", "#!/bin/sh\nexit 1").chmod(0o755)
    assert "FAILED test build" in space.project(more='[toolchain]\nlinker = "lld"').run("doctor", status=2).out
    assert (
        "give a folder that has it" in space.project(more='[toolchain]\ndevice-libs = "."').run("doctor", status=2).out
    )


def test_usage(space):
    assert space.run("--version").out == f"rocdl-build {rocdl_build.__version__}\n"
    for command in re.findall(r"^    (\w+)  ", space.run("--help").out, re.M):
        assert space.run(command, "--help").out.startswith(f"usage: rocdl-build {command}")
    assert "did you mean 'build'" in space.run("biuld", status=2).err
    assert "rocdl-build init" in space.run("build", status=2).err
    assert space.run("chips", "mi300x", "--json").json["chips"][0]["generic"] == "gfx9-4-generic"
    assert re.search(r"gfx950 .* 160 ", space.run("chips").out)


def test_plan(space):
    space.project(k=scale())
    text = space.run("plan", "--chip", "gfx1100").out
    assert "01-prepare (shared by all targets)" in text and "builtin.module > gpu.module" in text
    assert "*shuffles" in text and "convert-gpu-to-rocdl{chipset=gfx1100 " in text
    assert '"refuse-mfma" -> "check-fp8"' in space.run("plan", "--chip", "gfx1100", "--format", "dot").out
    mermaid = space.run("plan", "--format", "mermaid").out
    names = dict(re.findall(r'(s\d+)\["(.*)"\]', mermaid))
    assert ("attach-target", "binary") in [(names[a], names[b]) for a, b in re.findall(r"(s\d+) --> (s\d+)", mermaid)]
    assert not space.out.exists()


def test_plan_shows_groups_and_which_steps_ran(space):
    def steps():
        (plan,) = space.run("plan", "--chip", "gfx942", "--json").json["plans"]
        return {step["name"]: (step["group"], step["ran"]) for stage in plan["stages"] for step in stage["steps"]}

    space.project(k=case("affine-loop"))
    assert steps()["lower-affine"] == ("loops", None)
    space.build()
    ran = {"lower-affine": ("loops", True), "shuffles": ("lanes", False), "binary": ("", True)}
    assert ran.items() <= steps().items()
    text = space.run("plan").out
    assert "group:loops" in text and re.search(r"ran +lower-affine", text) and re.search(r"skipped \*shuffles", text)
    assert 'label="vectors"' in space.run("plan", "--format", "dot").out
    space.project(k=scale())
    assert steps()["lower-affine"] == ("loops", None)


def test_planning_a_shipped_pipeline_starts_no_process(space, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    assert len(rocdl_build.load_project(space.project(k=scale()).root).plan()) == 2


def test_one_step_or_one_group_on_one_file(space):
    source = space.write("k.mlir", case("affine-loop"))
    assert "scf.for" in space.run("step", "lower-affine", source, "--chip", "gfx942").out
    assert "scf.for" in space.run("step", "group:loops", source, "--chip", "gfx942").out
    skipped = space.run("step", "shuffles", source, "--chip", "gfx942")
    assert "affine.for" in skipped.out and "found none of the ops" in skipped.err
    for step, chip, message in [
        ("lower-afine", "gfx942", "did you mean 'lower-affine'?"),
        ("refuse-mfma", "gfx942", "does not hold for gfx942"),
        ("binary", "gfx942", "runs the back end"),
        ("simplify", "cdna", "selects 4 targets"),
    ]:
        assert message in space.run("step", step, source, "--chip", chip, status=2).err
    assert list(tree(space.root)) == ["k.mlir"]


def test_until_and_dump_passes(space):
    space.project(["gfx942"], k=case("affine-loop"))
    assert space.build("--until", "prepare").runs == 0
    assert sorted(tree(space.out)) == ["k/00-input.mlir", "k/01-prepare.mlir", "manifest.json"]
    assert "did you mean 'device'" in space.build("--until", "devise", status=2).err
    space.build()
    plain = tree(space.out)
    assert space.build("--dump-passes").runs == 0
    (dump,) = space.out.glob("k/01-prepare.passes/*-lower-affine.mlir")
    assert "scf.for" in dump.read_text() and space.hsaco("gfx942").read_bytes() == plain["k/gfx942/kernels.hsaco"]
    space.build()
    assert tree(space.out) == plain


@pytest.mark.parametrize("stage", ["01-prepare", "gfx942/02-device"])
def test_a_hand_edited_stage_file(space, stage):
    space.project(["gfx942"], "[options]\nopt-level = 1", k=scale("3.0"), wanted=scale("5.0")).build()
    file, wanted = space.out / f"k/{stage}.mlir", space.hsaco("gfx942", "wanted").read_bytes()
    file.write_text(file.read_text().replace("3.000000e+00", "5.000000e+00"))
    space.run("resume", file, "-o", "edited")
    assert (space.root / "edited/k/gfx942/kernels.hsaco").read_bytes() == wanted
    space.run("compile", file, "--after", file.stem, "--chip", "gfx942", "--set", "opt-level=1", "-o", "alone")
    assert (space.root / "alone" / file.stem / "gfx942/kernels.hsaco").read_bytes() == wanted


def test_inspect_agrees_with_readelf(space):
    space.project(k=case("workgroup-alloc")).build()
    for row in space.run("inspect", "--json").json["kernels"]:
        notes = readelf(row["file"])
        for ours, theirs in [("vgprs", "vgpr_count"), ("sgprs", "sgpr_count"), ("lds", "group_segment_fixed_size")]:
            assert re.search(rf"\.{theirs}: +{row[ours]}\n", notes)
    assert len(space.run("inspect").out.splitlines()) == 4
    for name in ("k/kernels.hipfb", "k/gfx942/kernels.hsaco"):
        assert (
            "cut: error"
            in space.run("inspect", space.write("cut", (space.out / name).read_bytes()[:900]), status=2).err
        )


def test_diff(space):
    space.project(k=scale(), same=case("tanh")).build()
    shutil.copy(space.out / "manifest.json", "old.json")
    assert space.run("diff", "old.json", "build").out == "No code object changed.\n"
    space.project(["gfx942", "gfx90a"], k=case("workgroup-alloc")).build()
    changes = {
        (item["kernel"], item["target"]): item
        for item in space.run("diff", "old.json", "build", "--json").json["changes"]
    }
    assert changes["k", "gfx942"]["figures"]["lds"] == [0, 256] and ("same", "gfx942") not in changes
    assert (changes["k", "gfx1100"]["status"], changes["k", "gfx90a"]["status"]) == ("removed", "added")
    assert "lds 0 → 256" in space.run("diff", "old.json", "build").out


def on_a_terminal(space, **environment):
    ours, theirs = pty.openpty()
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"} | environment
    process = subprocess.Popen([*COMMAND, "build"], cwd=space.root, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError):  # how a terminal reports its end
        while True:
            shown += os.read(ours, 4096)
    process.wait()
    return shown.decode()


def test_a_terminal_gets_a_bar_and_a_caret_and_a_log_gets_neither(space):
    space.project(k=case("mfma"))
    shown = on_a_terminal(space)
    assert "━" in shown and "\x1b[1;31m" in shown
    assert "    8 |       %d = amdgpu.mfma" in shown and "      |            ^" in shown
    assert not re.search(r"\x1b\[[\d;]*m", on_a_terminal(space, NO_COLOR="1"))
    log = space.run("build", status=1)
    assert "\x1b" not in log.out + log.err and "^" not in log.err


def assert_sorts_and_filters(page, other):
    def names():
        return page.locator("#matrix tbody th:visible").all_inner_texts()

    figures = page.locator("#matrix .figures").first
    assert figures.evaluate("cell => getComputedStyle(cell).textDecorationLine") == "underline"
    assert "8 waves per SIMD" in page.locator("#matrix td").first.inner_text()
    page.locator("#figure").select_option("vgprs")
    vgprs = [int(text.split()[0]) for text in page.locator("#matrix td:nth-child(2) .figures").all_inner_texts()]
    rising = [name for _, name in sorted(zip(vgprs, names(), strict=True))]
    assert vgprs[0] != vgprs[1]
    for heading, order in [("gfx942", rising), ("gfx942", rising[::-1]), *[("gfx1100", [other, "matrix"])] * 2]:
        page.get_by_role("button", name=heading).click()
        assert names() == order
    page.get_by_label("Kernels").fill("MAT")
    page.get_by_label("Chips").fill("gfx11")
    assert names() == ["matrix"] and page.locator("#matrix td:visible").all_inner_texts() == ["not built"]


def test_the_report_in_a_browser(space):
    from playwright.sync_api import sync_playwright

    hostile = "<img src=x onerror=alert(1)>"
    space.project(**{hostile: scale(), "matrix": case("mfma")}).build(status=1)
    space.run("report")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=tool("chromium"), args=flags).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((space.out / "report.html").as_uri())
        assert page.locator("#matrix th").all_inner_texts() == ["kernel", "gfx942", "gfx1100", hostile, "matrix"]
        assert page.locator("#matrix td").last.inner_text() == "not built" and page.locator("img").count() == 0
        page.locator("#matrix td a").nth(2).click()
        section = page.locator("section:visible")
        section.get_by_text("Assembly of kernels").click()
        section.get_by_text("01-prepare → 02-device").click()
        assert "v_mfma_f32" in section.inner_text() and "amdgpu.mfma" in "".join(
            section.locator("del:visible").all_inner_texts()
        )
        section.get_by_text("Steps that ran").click()
        assert "gpu-to-rocdl" in section.locator(".ran").all_inner_texts()
        assert "shuffles" in section.locator(".skipped").all_inner_texts()
        assert page.locator("svg text:visible", has_text="attach-target").count() == 1
        assert page.locator("svg text:visible", has_text="group:vectors").count() == 1
        assert_sorts_and_filters(page, hostile)
        assert "03-binary" in page.locator("#times").inner_text() and len(requests) == 1


def test_the_schemas_accept_our_files_and_refuse_a_typo(space):
    files = {
        "project": [ROOT / "examples/rocdl-build.toml"],
        "pipeline": [
            *ROOT.glob("pipelines/rocdl/*"),
            ROOT / "pipelines/rocdl.toml",
            ROOT / "tests/cases/unrolled.toml",
        ],
    }
    for name, paths in files.items():
        schema = space.run("schema", name).json
        assert json.loads((ROOT / f"docs/{name}.schema.json").read_text()) == schema, (
            "regenerate it with `rocdl-build schema`"
        )
        for path in paths:
            jsonschema.validate(tomli.loads(path.read_text()), schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"build": {"chps": []}} if name == "project" else {"pass": {"x": {"rn": ""}}}, schema)


def test_the_api(space):
    project = rocdl_build.load_project(space.project(k=scale()).root, options={"opt-level": 1})
    assert [stage.shared for stage in project.plan()["k", "gfx942"]] == [True, False, False]
    result = project.build(chips=["cdna"], jobs=1)
    assert result.ok and result.code_objects == {("k", "gfx942", "kernels"): space.hsaco("gfx942")}
    assert project.build().codegen_runs == 1
    objects = rocdl_build.compile_string(scale(), ["gfx942"], options={"opt-level": 1})
    assert objects == {"gfx942": {"kernels": space.hsaco("gfx942").read_bytes()}}
    with pytest.raises(rocdl_build.BuildError) as caught:
        rocdl_build.compile_string(case("mfma"), ["gfx1100"])
    assert [(item.file, item.line, item.targets) for item in caught.value.diagnostics] == [
        ("<string>", 8, ("gfx1100",))
    ]
