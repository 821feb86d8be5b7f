"""`build -o --depfile` under Make, and the CMake package under Make and Ninja."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hip_support import APPLICATION_KERNELS, hip, hip_prefix  # noqa: F401
from support import COMMAND, ROOT, Workspace, case, kernel, scale, tool, tree
from watching import HANDED_OVER, watching

# ruff: noqa: F811

PROGRAM = Path(sys.executable).with_name("rocdl-build")


def run(name, *arguments, status=0):
    done = subprocess.run([tool(name), *arguments], capture_output=True, text=True)
    assert (done.returncode == 0) == (status == 0), done.stdout + done.stderr
    return done.stdout + done.stderr


def configure(space, folder, *arguments):
    package = space.run("cmake-dir").out.strip()
    run("cmake", "-S", space.root, "-B", folder, f"-DRocdlBuild_DIR={package}", f"-DRocdlBuild_EXECUTABLE={PROGRAM}", *arguments)  # fmt: skip


def test_the_example_application(space, hip, tmp_path):
    hip.install(APPLICATION_KERNELS, devices=["gfx942", "gfx1100"])
    shutil.copytree(ROOT / "examples/app", space.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build"))
    configure(space, tmp_path / "out", f"-DCMAKE_PREFIX_PATH={hip.prefix};{hip_prefix()}", "-DAPP_CHIPS=gfx942;gfx1100")
    run("cmake", "--build", tmp_path / "out")
    assert run(str(tmp_path / "out/app")) == "device 0: right\ndevice 1: right\n"
    assert hip.calls("hipModuleLaunchKernel") == ["axpy grid 4 1 1 block 256 1 1 lds 0"] * 2


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_builds_exactly_when_an_input_changes(tmp_path, generator):
    tool("ninja" if generator == "Ninja" else "make")
    space, folder = Workspace(tmp_path / "my sources"), tmp_path / "my build"
    space.project(k=kernel("", "", name="a_b"))
    space.write("main.c", '#include "k/kernels.h"\n#include <stdio.h>\nint main(void) { puts(NAME); }')
    space.write(
        "CMakeLists.txt",
        """cmake_minimum_required(VERSION 3.21)
        project(app C)
        find_package(RocdlBuild REQUIRED)
        rocdl_add_kernels(mine PROJECT rocdl-build.toml CHIPS gfx90a SET opt-level=1)
        add_executable(app main.c)
        target_compile_definitions(app PRIVATE "NAME=k_kernels_a_b_name")
        target_link_libraries(app mine)""",
    )
    sources = tree(space.root)
    configure(space, folder, "-G", generator)

    def work(status=0):
        said = run("cmake", "--build", folder, status=status)
        return [what for what in ("Building the kernels", "Building C") if what in said]

    assert (work(), work()) == (["Building the kernels", "Building C"], [])
    assert tree(space.root) == sources and not (space.root / "build").exists()
    space.out = folder / "mine.kernels"
    targets = space.manifest()["kernels"]["k"]["targets"]
    assert list(targets) == ["gfx90a"] and targets["gfx90a"]["options"]["opt-level"] == 1

    (space.root / "kernels/k.mlir").touch()
    assert (work(), work()) == (["Building the kernels"], [])
    space.write("kernels/k.mlir", kernel("", "", name="a.b"))
    assert (work(), run(str(folder / "app")), work()) == (["Building the kernels", "Building C"], "a.b\n", [])

    new = space.write("kernels/new one.mlir", "wrong")
    assert work(status=1) == work(status=1) == ["Building the kernels"]
    new.write_text(kernel("", "", name="a.b"))
    assert work() and (space.out / "new one/kernels.h").exists()
    new.unlink()
    assert work() and not (space.out / "new one").exists() and work() == []

    os.utime(space.root / "kernels", (2**33, 2**33))
    assert work() and work()
    space.write("kernels/k.mlir", kernel("", "", name="a_b"))
    assert work() and run(str(folder / "app")) == "a_b\n"


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_builds_again_after_other_settings_have_written_to_its_folder(space, tmp_path, generator):
    tool("ninja" if generator == "Ninja" else "make")
    folder, space.out = tmp_path / "out", tmp_path / "out/mine.kernels"
    space.project(k=scale(), matrix=case("mfma"))
    lines = ["cmake_minimum_required(VERSION 3.21)", "project(app NONE)", "find_package(RocdlBuild REQUIRED)"]
    space.write("CMakeLists.txt", "\n".join([*lines, "rocdl_add_kernels(mine PROJECT . CHIPS ${CHIP})"]))

    def built_for(chip, status=0):
        configure(space, folder, "-G", generator, f"-DCHIP={chip}")
        run("cmake", "--build", folder, status=status)
        return tree(space.out)

    right = built_for("gfx942")
    assert built_for("gfx1100", status=1) != right == built_for("gfx942")
    space.build("-o", space.out, "--build-chips", "gfx90a", "--emit", "header")
    assert tree(space.out) != right == built_for("gfx942")
    assert "Building the kernels" not in run("cmake", "--build", folder)


def test_a_depfile_does_not_take_the_place_of_an_input(space):
    said = space.project(["gfx942"], k=scale()).build("--depfile", "kernels/k.mlir", status=2).err
    assert "k.mlir: error: --depfile would write over" in said and Path("kernels/k.mlir").read_text() == scale()


def test_make_sees_every_kind_of_input_also_through_a_watch(tmp_path):
    space = Workspace(tmp_path / "project/a #1 $x")
    more = """pipeline = "pipes/p.toml"
    [kernel.template]
    link = "lib/lib.mlir"
    [kernel.made]
    generate = { command = ["python3", "gen/gen.py"], inputs = "gen/data/*.txt" }
    """
    space.project(["gfx942"], more)
    space.write("rocdl-build.toml", (space.root / "rocdl-build.toml").read_text().replace("kernels/*.mlir", "**/*.in"))
    inputs = {
        "kernels/deep/template.mlir.in": scale(),
        "lib/lib.mlir": "func.func @unused() { return }",
        "gen/gen.py": "print(open('gen/data/k.txt').read())",
        "gen/data/k.txt": scale(),
        "pipes/p.toml": 'extends = "base.toml"',
        "pipes/base.toml": 'extends = "rocdl"\n[pass.mine]\nrewrite = "mine.py"\ninputs = ["rules/*"]\nafter = "outline"',
        "pipes/mine.py": "def rewrite(op, options): pass",
        "pipes/rules/one": "",
    }
    paths = [space.root / "rocdl-build.toml", *(space.write(*each) for each in inputs.items())]
    notes = space.write("notes.txt", "")
    (tmp_path / "project/Makefile").write_text("out/manifest.json:\n\tfalse\n-include out.d\n")

    def is_current(*as_if_new):
        return subprocess.run([tool("make"), "-q", *(f"-W{path}" for path in as_if_new)]).returncode == 0

    def build(**more):
        space.build("-C", space.root, "-o", "out", "--depfile", "out.d", cwd=tmp_path / "project", **more)

    build()
    alone = tree(tmp_path / "project/out"), Path("out.d").read_text()
    assert is_current() and is_current(notes) and not space.out.exists()
    folders = [space.root / name for name in (".", "kernels/deep", "gen/data", "pipes/rules")]
    assert [path for path in (*paths, *folders) if is_current(path)] == []

    with watching(space) as watch:
        watch.until("code objects in")
        shutil.rmtree("out")
        Path("out.d").unlink()
        build(command=HANDED_OVER)
    assert (tree(tmp_path / "project/out"), Path("out.d").read_text()) == alone and is_current()


def test_a_save_during_the_build_leaves_make_with_work(space):
    space.project(
        ["gfx942"], '[kernel.made]\ngenerate.command = ["sh", "-c", "touch *.toml; cat kernels/*"]', k=scale()
    )
    space.write("Makefile", "build/manifest.json:\n\tfalse\n-include build.d\n")
    space.build("--depfile", "build.d")
    assert subprocess.run([tool("make"), "-q"]).returncode == 1
    space.build("--depfile", "build.d")
    run("make", "-q")


@pytest.mark.parametrize("flags", [["--kernel", "a"], [], ["--set", "opt-level=1"]])
def test_a_build_by_hand_leaves_make_with_work(space, tmp_path, flags):
    space.project(["gfx942"], a=scale(), b=scale())
    command = f"{shlex.join(COMMAND)} build --depfile build.d --emit header"
    space.write("Makefile", f"build/manifest.json: build.d\n\t{command}\nbuild.d:\n-include build.d\n")
    for factor in ("3.0", "4.0"):
        space.write("kernels/a.mlir", scale(factor))
        space.write("kernels/b.mlir", scale(factor))
        space.build(*flags)
        run("make")
        run("make", "-q")
        space.build("-o", tmp_path / factor, "--emit", "header")
        assert tree(space.out) == tree(tmp_path / factor)


def test_make_sees_a_link_lead_elsewhere_and_a_future_input_holds_no_header_back(space):
    space.write("rocdl-build.toml", '[build]\nsources = "links/first/k.mlir"\nchips = "gfx942"')
    space.write("Makefile", "build/manifest.json:\n\tfalse\n-include build.d\n")
    space.write("v1/k.mlir", kernel("", ""))
    other = space.write("v2/k.mlir", kernel("%n: i32", ""))
    first, second = Path("links/first"), Path("more/second")
    for link, place in [(first, "../more/second"), (second, "../v1")]:
        link.parent.mkdir()
        link.symlink_to(place)

    def stamp():
        space.build("--depfile", "build.d", "--emit", "header")
        return (space.out / ".rocdl-build/headers.stamp").read_text()

    before = stamp()
    run("make", "-q")
    second.unlink()
    second.symlink_to("../v2")
    run("make", "-q", status=1)
    os.utime(other, (2**33, 2**33))
    assert stamp() != before


def test_a_wide_glob_leaves_every_build_folder_alone(space):
    space.write("rocdl-build.toml", '[build]\nsources = "**/*.mlir"\nchips = "gfx942"')
    space.write("k.mlir", scale())
    space.build()
    assert space.build("-o", "other").json["code_objects"] == ["other/k/gfx942/kernels.hsaco"]
    assert "--build-chips: " in space.run("build", "--build-chips", "gfx9042", status=2).err
