"""Ranking variants, and the gate."""

import json
import re
import shutil

from support import ROOT

TEMPLATE = re.search(r"```mlir\n(.*?)```", (ROOT / "docs/choosing.md").read_text(), re.S)[1]
LONG = "a_kernel_with_a_very_long_name_" * 3


def project(space, matrix, name="reverse"):
    space.write("k.mlir.in", TEMPLATE)
    table = f'[kernel."{name}"]\nsource = "k.mlir.in"\nparams = {{ row = 4096, threads = 256 }}\nmatrix = {matrix}'
    space.write("rocdl-build.toml", f'[build]\nchips = ["gfx942:sramecc+:xnack-", "gfx1100"]\n{table}')
    return space


def test_inspect_ranks_variants_for_each_chip_in_80_columns(space):
    matrix = "{ threads = [128, 256], index-bitwidth = [64], opt-level = [2, 3], wave-size = [64] }"
    project(space, matrix, LONG).build()
    rows = space.run("inspect", "--json").json["kernels"]
    ranks = {(row["target"][:6], row["max_block_size"], row["occupancy"], row["rank"]) for row in rows}
    # 16 kB blocks: four in a compute unit of four SIMDs, and eight in a workgroup processor of four.
    assert ranks == {("gfx942", 256, 4, 1), ("gfx942", 128, 2, 3), ("gfx110", 256, 8, 1), ("gfx110", 128, 4, 3)}
    assert {row["variant_of"] for row in rows} == {LONG}
    text = space.run("inspect").out
    assert max(map(len, text.splitlines())) <= 80 and "…" not in text
    assert re.findall(r"^(\d)\.\s", text, re.M) == list("1133" * 2)
    space.build("--set", "row=512", "--chip", "gfx1100")
    rows = space.run("inspect", "--json").json["kernels"]
    assert {row["target"] for row in rows if row["rank"]} == {"gfx1100"}


def test_the_gate(space):
    def diff(*arguments, old="old.json", status=0):
        return space.run("diff", old, "build", *arguments, status=status)

    project(space, "{}", "a|b").build()
    shutil.copy(space.out / "manifest.json", "old.json")
    space.build("--set", "row=8192")
    assert "occupancy 4 → 2" in diff().out and "Passed: spills, vgprs." in diff("--fail-on", "spills,vgprs").out
    result = diff("--fail-on", "spills,occupancy", "--fail-on", "lds", "--json", status=1).json
    assert not result["ok"] and [change["worse"] for change in result["changes"]] == [["occupancy", "lds"]] * 2
    # gfx1100 goes from 16 waves to 8.
    for tolerance, status in [("8", 0), ("7", 1), ("50%", 0), ("49.9%", 1), ("0,occupancy=50%", 0)]:
        diff("--fail-on", "occupancy", "--tolerance", tolerance, status=status)
    assert "Passed" in space.run("diff", "build", "old.json", "--fail-on", "occupancy,lds").out
    assert "no effect without --fail-on lds" in diff("--fail-on", "vgprs", "--tolerance", "lds=1", status=2).err
    assert "'vgprs'" in diff("--fail-on", "vgpr", status=2).err

    from markdown_it import MarkdownIt

    page = MarkdownIt("js-default").render(diff("--fail-on", "occupancy", "--markdown", status=1).out)
    assert page.count("<td>a|b</td>") == 2 and "4 → 2 (fails)" in page and "<p>Failed: occupancy" in page

    older = re.sub(r',\s*"occupancy\w*": [^,\n]*', "", (space.out / "manifest.json").read_text())
    result = diff("--fail-on", "occupancy", old=space.write("older.json", older))
    assert (
        "No code object changed" in result.out and "older.json: warning: this manifest has no occupancy" in result.err
    )

    space.build("--chip", "gfx1100")
    assert not json.loads((space.out / "manifest.json").read_text())["complete"]
    assert [change["status"] for change in diff("--json").json["changes"]] == ["skipped"]
    assert "Not compared" in diff().out and "removed" not in diff().out
    assert "Passed" in diff("--fail-on", "spills").out


def test_a_gate_with_nothing_to_compare_does_not_pass(space):
    project(space, "{}", "before").build()
    shutil.copy(space.out / "manifest.json", "old.json")
    project(space, "{}", "after").build()
    assert "added" in space.run("diff", "old.json", "build").out
    error = space.run("diff", "old.json", "build", "--fail-on", "spills", status=2).err
    assert error.startswith("build/manifest.json: error:") and "in common with old.json" in error
