"""The manual's files and commands, run in order in a fresh project; and what earlier releases stored."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hip_support import APPLICATION_KERNELS, hip, hip_prefix  # noqa: F401
from support import ROOT, tool

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FIRST_STEPS = ROOT / "docs/first-steps.md"


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S)


def follow(space, page):
    """Writes the page's files and runs its commands. Gives what the last one printed."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for language, text in blocks(page):
        if language in ("toml", "python", "yaml"):
            space.write(re.match(r"# (\S+)", text)[1], text)
        elif named := re.match(r"(?://|#) (\S+\.(?:mlir\S*|cpp|txt))\n", text):
            space.write(named[1], text)
        for command in re.findall(r"^\$ (.*)", text, re.M) if language == "console" else ():
            done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "console" in dict(blocks(page)) and page != FIRST_STEPS],
    ids=lambda page: page.name,
)
def test_the_page_runs(space, page):
    space.run("init")
    follow(space, page)


def test_the_first_steps_end_in_a_program_that_runs(space, hip, monkeypatch):  # noqa: F811
    tool("cmake")
    hip.install(APPLICATION_KERNELS)
    monkeypatch.setenv("CMAKE_PREFIX_PATH", f"{hip.prefix}:{hip_prefix()}")
    assert follow(space, FIRST_STEPS) == f"{math.tanh(0.5):.3f}\n"


def test_the_workflow_passes_actionlint(space):
    workflow = space.write("kernels.yml", dict(blocks(ROOT / "docs/ci.md"))["yaml"])
    done = subprocess.run([tool("actionlint"), workflow], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_ci_runs_the_readmes_commands():
    scripts = (ROOT / ".ci/run").read_text()
    commands = [line for language, text in blocks(PAGES[0]) if language == "sh" for line in text.splitlines()]
    assert len(commands) == 2 and all(command in scripts for command in commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / file if file else page).read_text(), re.M)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], (file, anchor)


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/formats").iterdir()), ids=lambda path: path.name)
def test_what_a_release_stored_still_opens(space, stored):
    shutil.copytree(stored, space.root, dirs_exist_ok=True)
    summary = space.build().json
    changes = space.run("diff", "manifest.json", "build", "--json").json["changes"]
    assert {change["status"] for change in changes} <= {"changed"}
    stored_summary = json.loads((stored / "summary.json").read_text())
    assert stored_summary.keys() <= summary.keys() and stored_summary["tasks"].keys() == summary["tasks"].keys()
    assert (summary["version"], summary["code_objects"]) == (1, stored_summary["code_objects"])


@pytest.mark.parametrize("stored", sorted(ROOT.glob("tests/formats/*/reproducers/*")), ids=lambda path: path.stem)
def test_a_releases_reproducer_still_replays(space, stored):
    if stored.stem == "crash":
        assert "Cannot select" in space.run("replay", stored, status=1).err
    else:
        assert space.run("replay", stored).out == "The job succeeded this time.\n"
