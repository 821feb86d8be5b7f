"""Each part of a file with `// -----` lines is built by itself, under its own name."""

import numpy as np
from hosts import function, launch
from support import case, kernel, scale, tree

import rocdl_build

DIVIDER = "// -----\n"


def divided(*parts):
    return DIVIDER.join(parts)


def factor_of(space, name, chip="gfx942"):
    rocdl_build.load_kernels(space.out, name, chip=chip).launch("main", data := np.ones(64, np.float32), block=64)
    (factor,) = set(data)
    return factor


def test_each_part_is_a_kernel(space):
    sources = {
        "k": divided("// A comment is no part.\n", scale("2.0"), scale("3.0"), "\n"),
        "windows": divided(scale("2.0"), scale("3.0")).replace("\n", "\r\n").encode("utf-16"),
        "wrapped": divided(*(f"module {{\n{scale('2.0', name)}}}\n" for name in "ab")),
        "llvm": divided(*[f"module {{ {case('llvm-kernel-top-level')} }}\n"] * 2),
        "aliases": case("split-cases"),
        "whole": divided("!cell = f32\n", scale("2.0", "a"), scale("2.0", "b").replace("%k : f32", "%k : !cell")),
        "inside": scale("2.0").replace("%x = ", f"\n{DIVIDER}%x = "),
    }
    space.project(**sources).build("-j", "1")
    undivided = {"whole", "inside"}
    parts = {f"{name}.part-{number}" for name in sources.keys() - undivided for number in (1, 2)}
    assert set(space.manifest()["kernels"]) == parts | undivided
    for chip in ("gfx942", "gfx1100"):
        assert [factor_of(space, f"k.part-{number}", chip) for number in (1, 2)] == [2, 3]
    assert tree(space.out / "windows.part-2") == tree(space.out / "k.part-2")


def test_a_bad_part_fails_alone_at_the_files_line(space):
    source = divided(scale().replace("mulf", "mull"), scale("3.0"), "func.func private @main()\n", scale("5.0"))
    done = space.project(["gfx942"], k=source).build("-j", "1", status=1)
    lines = source.splitlines()
    errors = {item["line"]: item["message"] for item in done.json["diagnostics"]}
    assert len(errors) == 2 and "arith.mull" in errors[6]
    assert "has no kernel" in errors[lines.index("func.func private @main()")]  # the dashes above it
    assert [factor_of(space, f"k.part-{number}") for number in (2, 4)] == [3, 5]


def test_edits_give_what_a_clean_build_gives(space, tmp_path):
    edits = [
        (scale("2.0"), 1),
        (divided(scale("2.0"), scale("3.0"), scale("4.0")), 2),
        (divided("// Moves every line.\n" + scale("5.0"), scale("3.0"), scale("4.0")), 1),
        (divided(scale("4.0"), scale("3.0")), 0),
        (scale("3.0"), 0),
    ]
    for number, (source, runs) in enumerate(edits):
        assert space.project(["gfx942"], k=source).build("-j", "1").runs == runs
        if number == 3:
            assert tree(space.out) == space.clean_build(tmp_path / "clean")
    assert {name.partition("/")[0] for name in tree(space.out)} == {"k", "manifest.json"}


def test_doit_follows_the_parts(space):
    space.project(["gfx942"], k=divided(scale("2.0"), scale("3.0"), scale("4.0"))).doit()
    assert "hsaco:k.part-3/gfx942" in space.doit("list", "--all").out
    space.project(["gfx942"], k=divided(scale("2.0"), scale("5.0"))).doit()
    by_doit = tree(space.out)
    assert factor_of(space, "k.part-2") == 5 and not (space.out / "k.part-3").exists()
    assert space.build().runs == 0 and tree(space.out) == by_doit


def test_a_part_that_a_task_adds_is_not_left_out(space):
    space.project(["gfx942"], k=divided(scale("2.0"), scale("3.0")))
    space.write("next.txt", divided(scale("2.0"), scale("3.0"), scale("4.0")))
    task = '{"file_dep": ["next.txt"], "targets": ["kernels/k.mlir"], "actions": ["cp next.txt kernels/k.mlir"]}'
    space.write("dodo.py", f"from rocdl_build.dodo import *\ndef task_generate(): return {task}\n")
    done = space.doit(status=None)
    assert done.status != 0 and "parts have changed since this build began; build again" in done.out + done.err
    space.doit()
    assert factor_of(space, "k.part-3") == 4


def test_compile_drops_the_parts_that_are_gone(space):
    space.compile(divided(scale("2.0"), scale("3.0")), "gfx942")
    space.compile(scale("2.0"), "gfx942")
    assert {name.partition("/")[0] for name in tree(space.out)} == {"k", "manifest.json"}


def test_the_files_settings_reach_each_part(space):
    more = "[kernel.k]\nmatrix = { opt-level = [1, 3] }\noutput.header = true"
    space.project(["gfx942"], more, k=divided(scale("2.0"), scale("3.0"))).build("--kernel", "k.part-2", "-j", "1")
    assert {path.parts[-3] for path in space.out.rglob("*.hsaco")} == {"k.part-2.opt-level-1", "k.part-2.opt-level-3"}
    assert "k_part_2_opt_level_1_kernels_bundle" in (space.out / "k.part-2.opt-level-1/kernels.h").read_text()


def printing(word, expected):
    return f"// CHECK: {expected}\n" + function("", launch(f'gpu.printf "{word}\\n"', "%c1"), "main")


def test_each_part_is_tested_by_its_own_check_lines(space):
    source = divided(printing("one", "one"), printing("two", "one"))
    done = space.project(["gfx942"], '[test.t]\nkernel = "k"', k=source).run("test", "-j", "1", "--json", status=1)
    assert {item["kernel"]: item["status"] for item in done.json["tests"]} == {
        "k.part-1": "passed",
        "k.part-2": "failed",
    }
    assert "holds 2 inputs" in space.run("run", "kernels/k.mlir", "--chip", "gfx942", status=2).err


def test_a_part_cannot_take_another_sources_folder(space):
    space.project(["gfx942"], k=divided(scale(), scale()), **{"k.part-2": scale()})
    assert "k.part-2" in space.build(status=2).err


def test_compile_string_names_the_parts():
    objects = rocdl_build.compile_string(divided(scale(), kernel("", "")), ["gfx942"])
    assert set(objects["gfx942"]) == {"part-1/kernels", "part-2/kernels"}
