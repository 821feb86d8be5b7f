"""Paths mean what they mean to the shell, and no file of the user's is lost."""

import pytest
from support import Workspace, case, scale, tree


@pytest.mark.parametrize("content", ['{"name": "my extension", "version": 1}', "not JSON"])
@pytest.mark.parametrize("source", [scale(), "not MLIR"], ids=["good", "bad"])
def test_another_programs_manifest_is_not_replaced(space, source, content):
    manifest = space.write("manifest.json", content)
    error = space.run("compile", space.write("k.mlir", source), "--chip", "gfx942", "-o", ".", status=2).err
    assert "manifest.json: error: rocdl-build did not write this file" in error
    assert manifest.read_text() == content and not (space.root / ".rocdl-build").exists()


def test_an_edited_stage_file_outlives_a_failure_and_a_code_object_does_not(space):
    space.project(["gfx1100"], k=scale()).build()
    edited = space.write("build/k/gfx1100/02-device.mlir", "my edit")
    space.hsaco("gfx1100").write_bytes(b"damaged")
    space.project(["gfx1100"], k=case("mfma")).build(status=1)
    assert edited.read_text() == "my edit" and not space.hsaco("gfx1100").exists()


def test_compiling_chip_by_chip_keeps_the_earlier_chips_until_the_source_changes(space):
    def chips():
        return sorted(path.parent.name for path in space.out.rglob("*.hsaco"))

    space.compile(scale(), "gfx942")
    first = tree(space.out / "k/gfx942")
    assert "kept k/gfx942 from an earlier run" in space.compile(scale(), "gfx1100", "--set", "wave-size=64").err
    assert "warning" not in space.compile("// a comment\n" + scale(), "gfx90a", "--no-bundle").err
    assert chips() == ["gfx1100", "gfx90a", "gfx942"] and tree(space.out / "k/gfx942") == first
    space.compile(scale("3.0"), "gfx1100")
    assert chips() == ["gfx1100"]
    space.compile("not MLIR", "gfx942", status=1)
    assert chips() == []


def test_dot_dot_leaves_the_folder_that_a_symlink_leads_to(space):
    real = Workspace(space.root / "real/project")
    real.write("rocdl-build.toml", '[build]\nsources = "../k.mlir"\nchips = "gfx942"\ndirectory = "../out"')
    space.write("real/k.mlir", scale(module="right"))
    space.write("k.mlir", scale(module="wrong"))
    (space.root / "link").symlink_to(real.root)
    for project in ("link", "link/../project", "link/rocdl-build.toml"):
        assert space.build("-C", project).json["code_objects"] == ["real/out/k/gfx942/right.hsaco"]
    run = space.run("compile", "link/../k.mlir", "--chip", "gfx942", "-o", "link/../single", "--json")
    assert run.json["code_objects"] == ["real/single/k/gfx942/right.hsaco"]


def test_a_tilde_is_the_home_folder(space, tmp_path):
    home = Workspace(tmp_path / "home")
    home.write("kernels/k.mlir", scale())
    home.write("p.toml", 'extends = "rocdl"')
    build = '[build]\nsources = "~/kernels/*.mlir"\nchips = "gfx942"\ndirectory = "~/out"\npipeline = "~/p.toml"\n'
    space.write("rocdl-build.toml", build + '[cache]\nremote = "~/shared"')
    space.build("--summary=~/summary.json", env={"HOME": str(home.root)})
    assert all((home.root / name).exists() for name in ("out/k/gfx942/kernels.hsaco", "shared", "summary.json"))
    assert [path.name for path in space.root.iterdir()] == ["rocdl-build.toml"]


def test_a_kernel_is_selected_by_its_name_or_its_variants(space):
    matrix = "[kernel.a]\nmatrix = { opt-level = [1, 2], abi = [500, 600] }"
    space.project(["gfx942"], matrix, **{"a": scale(), "a.b": scale()})

    def selected(name):
        return [plan["kernel"] for plan in space.run("plan", "--json", "--kernel", name).json["plans"]]

    assert len(selected("a")) == 4 and "a.b" not in selected("a")
    assert selected("a.b") == ["a.b"]
    assert selected("a.abi-500") == ["a.abi-500.opt-level-1", "a.abi-500.opt-level-2"]
