"""No work is done twice, and an incremental build equals a clean one."""

import itertools
import os
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT, Workspace, case, kernel, scale, tree

import rocdl_build
from rocdl_build.build import planning
from rocdl_build.build.selection import Selection
from rocdl_build.spec.toolchain import IREE_LIBS, package_folder

HOST = "func.func @host() -> i32 {\n%n = arith.constant 1 : i32\nreturn %n : i32\n}\n"
SOURCE = HOST + scale("2.0", "first") + scale("3.0", "second")


@pytest.fixture
def built(space):
    assert space.project(k=SOURCE).build().runs == 4
    return space


def test_edits_that_change_no_kernel(built):
    before = {name: data for name, data in tree(built.out).items() if name.endswith((".hsaco", ".hipfb"))}
    assert built.build().json["tasks"]["up-to-date"] == 8
    for edited in (SOURCE, f"// comment\n\n{SOURCE}", SOURCE.replace("%x", "%renamed")):
        built.write("kernels/k.mlir", edited)
        assert built.build().json["tasks"]["up-to-date"] >= 6
    built.write("kernels/k.mlir", SOURCE.replace("return %n", "%m = arith.addi %n, %n : i32\nreturn %m"))
    assert built.build().runs == 0
    assert before.items() <= tree(built.out).items()


def test_one_module_edited_and_the_edit_undone(built):
    before, path = tree(built.out), built.root / "kernels/k.mlir"
    stamp = path.stat()
    path.write_text(SOURCE.replace("3.0", "4.0"))
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert built.build().runs == 2
    assert built.hsaco("gfx942", module="second").read_bytes() != before["k/gfx942/second.hsaco"]
    path.write_text(SOURCE)
    assert built.build().runs == 0 and tree(built.out) == before


def test_outputs_come_back_from_the_cache(built, tmp_path):
    before = tree(built.out)
    built.hsaco("gfx942", module="first").unlink()
    for name in ("k/gfx1100/second.hsaco", "k/01-prepare.mlir", "k/first.hipfb", "manifest.json"):
        (built.out / name).write_bytes(bytes(len(before[name])))
    assert built.build().runs == 0 and tree(built.out) == before
    other = Workspace(tmp_path / "elsewhere").project(k=SOURCE)
    assert other.build().runs == 0 and tree(other.out) == before


def test_identical_modules_are_compiled_once(space):
    assert space.project(["gfx942"], a=scale(), b="// the same\n" + scale()).build().runs == 1


def test_a_chip_added_or_tuned(built):
    result = built.project(["gfx942", "gfx1100", "gfx90a"]).build().json
    assert result["codegen_runs"] == 2 and result["tasks"]["up-to-date"] == 6
    built.project(["gfx942", "gfx1100", "gfx90a"], "[chip.gfx942]\nopt-level = 3")
    expected = {"stage:k/gfx942/02-device": ["opt-level 2 → 3"]}
    assert expected.items() <= built.run("explain", "--json").json["would_run"].items()
    assert built.build().runs == 2
    assert "stage:k/gfx942/02-device: opt-level 2 → 3" in built.run("explain").out


def test_removed_things_go_and_other_files_stay(built):
    built.project(["gfx942", "gfx1100"], gone=scale()).build()
    for name in ("build/k/gfx1100/mine.hsaco", "build/notes.txt", "build/gone/00-input.mlir"):
        built.write(name, "the user's")
    (built.root / "kernels/gone.mlir").unlink()
    built.project(["gfx942"], k=scale(module="first")).build()
    assert sorted(tree(built.out)) == [
        "gone/00-input.mlir", "k/00-input.mlir", "k/01-prepare.mlir", "k/first.hipfb", "k/gfx1100/mine.hsaco",
        "k/gfx942/02-device.mlir", "k/gfx942/03-binary.mlir", "k/gfx942/first.hsaco", "manifest.json", "notes.txt",
    ]  # fmt: skip


def test_compile_keeps_another_files_outputs(space):
    space.run("compile", space.write("other.mlir", scale()), "--chip", "gfx942", "-o", "build")
    space.compile(scale(), "gfx942")
    assert space.hsaco("gfx942", "other").exists() and space.hsaco("gfx942").exists()


def test_messages_follow_the_source_and_warnings_are_replayed(space):
    space.project(
        ["gfx942", "gfx1100"], old=case("older-syntax"), empty=scale() + "gpu.module @none { }", k=case("mfma")
    )
    for shift in (0, 0, 3):
        space.write("kernels/k.mlir", "\n" * shift + case("mfma"))
        space.write("kernels/empty.mlir", "\n" * shift + scale() + "gpu.module @none { }")
        error = space.build(status=1).err
        assert f"k.mlir:{8 + shift}:12: error" in error and "old.mlir:9:5: warning" in error
        assert f"empty.mlir:{12 + shift}:1: warning: gpu.module 'none' has no kernel" in error


def test_the_same_bytes_anywhere(space, tmp_path):
    shutil.copytree(ROOT / "examples", space.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build"))
    shutil.copytree(space.root, tmp_path / "ünï code" / "p")
    space.build("-j", "2")
    other = Workspace(tmp_path / "ünï code" / "p")
    strange = {
        "ROCDL_BUILD_CACHE": str(tmp_path / "c 2"),
        "LC_ALL": "POSIX",
        "TZ": "Asia/Tokyo",
        "PYTHONHASHSEED": "77",
    }
    other.build("-j", "1", "-C", other.root, env=strange, cwd=tmp_path)
    assert tree(other.out) == tree(space.out)
    assert not any(str(tmp_path).encode() in data for data in tree(space.out).values())


def test_resources_of_one_source_do_not_leak_into_the_next(space, tmp_path):
    def source(digits):
        table = 'memref.global "private" constant @table : memref<1xi32> = dense_resource<blob>\n'
        return table + scale() + f'{{-# dialect_resources: {{ builtin: {{ blob: "0x04000000{digits}" }} }} #-}}'

    space.project(["gfx942"], a=source("01000000"), b=source("02000000")).build("-j", "1")
    together = tree(space.out / "b")
    assert b"0x0400000002000000" in together["gfx942/03-binary.mlir"]
    (space.root / "kernels/a.mlir").unlink()
    assert {f"b/{name}": data for name, data in together.items()}.items() <= space.clean_build(
        tmp_path / "alone"
    ).items()


def test_a_named_struct_of_one_source_does_not_leak_into_the_next(space):
    def source(member):
        return f'!unused = !llvm.struct< "pair", ({member}, {member})>\n{scale()}'

    assert space.project(["gfx942"], a=source("i32"), b=source("f32")).build("-j", "1").runs == 1


def test_a_quiet_build_imports_neither_mlir_nor_doit_nor_networkx(built):
    script = "import sys; from rocdl_build.cli.main import main; main(['build']); print(*sys.modules)"
    modules = set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "rocdl_build.build.run" in modules
    assert not modules & {
        "doit",
        "flydsl",
        "networkx",
        "rich",
        "fsspec",
        "elftools",
        "distributed",
        "rocdl_build.executors.local",
    }


def test_verify(built):
    assert "match the manifest and a rebuild" in built.run("verify", "--rebuild").out
    built.write("kernels/k.mlir", SOURCE)
    error = built.run("verify", "--rebuild", "--set", "opt-level=1", status=1).err
    assert "build/k/gfx942/02-device.mlir: error: the rebuild first differs here, at stage 02-device" in error
    built.hsaco("gfx942", module="first").write_bytes(b"x")
    built.hsaco("gfx1100", module="first").unlink()
    error = built.run("verify", "build/manifest.json", status=1).err
    assert "gfx942/first.hsaco: error: differs" in error and "gfx1100/first.hsaco: error: is missing" in error
    built.write("next.json", '{"version": 2}')
    assert "reads manifest version 1, not 2" in built.run("verify", "next.json", status=2).err


def test_pruning_the_cache(built, tmp_path):
    (tmp_path / "cache/notes.txt").write_text("mine")
    size = built.run("cache", "--json").json["bytes"]
    pruned = built.run("cache", "--prune", str(size // 2), "--json").json
    assert 0 < pruned["bytes"] <= size // 2 and pruned["removed"] > 0
    assert built.run("cache", "--prune", "0", "--json").json["entries"] == 0
    assert (tmp_path / "cache/notes.txt").exists()
    assert built.project(["gfx942", "gfx1100", "gfx90a"], "[output]\nbundle = false").build().runs == 2


def test_a_chip_table_that_renumbers_the_stages(built, tmp_path):
    built.project(more="[chip.gfx1100]\nmax-block-size = 256")
    assert "hsaco:k/gfx942" in built.run("explain", "--json").json["would_run"]
    assert built.build().runs == 2 and (built.out / "k/gfx942/04-binary.mlir").exists()
    assert tree(built.out) == built.clean_build(tmp_path / "clean")


def test_a_stage_file_that_changes_hands_and_back_stays(space, tmp_path):
    """Without host code, 03-binary.mlir is the same whether or not its stage is the last."""
    split = '[pass.gpu-to-llvm]\nstage = "host"'
    for steps in (split, "", split):
        space.extending(steps).build()
    assert tree(space.out) == space.clean_build(tmp_path / "clean")


def test_swapping_two_modules(built, tmp_path):
    built.write("kernels/k.mlir", HOST + scale("3.0", "second") + scale("2.0", "first"))
    assert built.build().runs == 0 and tree(built.out) == built.clean_build(tmp_path / "clean")


# Nothing in it is needed by any optional step, and each of those that folds or tidies would change it.
UNTIDY = kernel(
    "%data: memref<64xi32>",
    """%n = arith.index_cast %t : index to i32
    %x = llvm.add %n, %n : i32
    %c = arith.constant 8 : index
    %r = arith.remui %t, %c : index
    %v = vector.broadcast %x : i32 to vector<2x2xi32>
    %e = vector.extract %v[1, 1] : i32 from vector<2x2xi32>
    memref.store %e, %data[%r] : memref<64xi32>""",
    beside="func.func private @unused() { return }",
)
HOST_EDITS = [
    "%y = math.tanh %x : f32\nmemref.store %y, %m[%i] : memref<8xf32>",
    "scf.if %c { memref.store %x, %m[%i] : memref<8xf32> }",
    "affine.for %j = 0 to 8 { affine.store %x, %m[%j] : memref<8xf32> }",
    "linalg.fill ins(%x : f32) outs(%m : memref<8xf32>)",
    "%v = vector.transfer_read %m[%i], %x : memref<8xf32>, vector<4xf32>\nvector.store %v, %m[%i] : memref<8xf32>, vector<4xf32>",
    "%h = arith.truncf %x : f32 to f16\n%y = arith.extf %h : f16 to f32\nmemref.store %y, %m[%i] : memref<8xf32>",
    "%s = memref.subview %m[1][2][1] : memref<8xf32> to memref<2xf32, strided<[1], offset: 1>>\nmemref.store %x, %s[%i] : memref<2xf32, strided<[1], offset: 1>>",
    "func.call @host(%m, %x, %i, %c) : (memref<8xf32>, f32, index, i1) -> ()",
    'cf.assert %c, "no"',
]


def test_no_edit_to_the_host_or_to_another_module_reaches_a_modules_back_end(space):
    def source(body):
        return f"{UNTIDY}{other}func.func @host(%m: memref<8xf32>, %x: f32, %i: index, %c: i1) {{\n{body}\nreturn\n}}"

    other = kernel("%m: memref<8xf32>, %x: f32, %i: index, %c: i1", "\n".join(HOST_EDITS[1:4]), module="other")
    assert space.project(["gfx942"], alone=UNTIDY, plain=source("")).build().runs == 2
    assert space.project(["gfx942"], **{f"k{n}": source(body) for n, body in enumerate(HOST_EDITS)}).build().runs == 0


def test_one_sources_modules_compile_side_by_side(space, tmp_path):
    """Each link waits for the other, so compiling one module after the other would never end."""
    meeting = tmp_path / "meeting"
    meeting.mkdir()
    wait = f'touch {meeting}/$$\nwhile [ "$(ls {meeting} | wc -l)" -lt 2 ]; do sleep 0.05; done'
    space.write("lld", f'#!/bin/sh\n{wait}\nexec "{package_folder(IREE_LIBS)}/iree-lld" "$@"\n').chmod(0o755)
    assert space.project(["gfx942"], 'timeout = 30\n[toolchain]\nlinker = "lld"', k=SOURCE).build("-j2").runs == 2


def test_explain_names_the_module_that_changed(built):
    built.write("kernels/k.mlir", SOURCE.replace("3.0", "4.0"))
    assert built.run("explain", "--json").json["would_run"]["stage:k/00-input"] == ["the source changed"]
    built.build()
    ran = built.run("explain", "--json").json["ran"]
    assert ran["codegen:k/gfx942/second"] == ["the gpu module changed"] and "codegen:k/gfx942/first" not in ran


def test_host_symbols_do_not_depend_on_what_a_worker_did_before(space):
    source = case("host-asserts")
    space.compile(source, "gfx942")
    alone = (space.out / "k/gfx942/03-binary.mlir").read_bytes()
    shutil.rmtree(space.out)
    space.compile(source, "gfx90a,gfx942,gfx1100", "--emit", "host", env={"ROCDL_BUILD_CACHE": "second"})
    assert (space.out / "k/gfx942/03-binary.mlir").read_bytes() == alone and (space.out / "k/host.o").exists()


def test_a_shared_link_file_is_not_held_for_each_kernel(space):
    space.write("big.ll", "; padding\n" * 1_000_000)
    tables = "".join(f'[kernel.k{number}]\nsource = "kernels/k.mlir"\nlink = "big.ll"\n' for number in range(100))
    space.project(["gfx942"], tables, k=scale())
    script = "from rocdl_build.cli.main import main; main(['build']); print(open('/proc/self/status').read())"
    status = space.run("-c", script, command=[sys.executable]).out
    assert "100 code objects" in status and int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) < 250_000


def test_a_narrow_build_makes_only_its_rules_and_lists_what_a_look_at_everything_would(space, monkeypatch):

    planned, make = [], planning.kernel_rules
    monkeypatch.setattr(planning, "kernel_rules", lambda each, *rest: planned.append(each.name) or make(each, *rest))
    factors = itertools.count(10)

    def looked_at(**options):
        space.write("kernels/a.mlir", scale(f"{next(factors)}.0"))
        planned.clear()
        assert rocdl_build.load_project(options=options).build(kernels=["a"]).ok
        narrow, names = (space.out / "manifest.json").read_bytes(), set(planned)
        space.hsaco("gfx942", "a").unlink()
        with monkeypatch.context() as whole:
            whole.setattr(Selection, "kernels_of", lambda *_: None)
            rocdl_build.load_project(options=options).build(kernels=["a"])
        assert (space.out / "manifest.json").read_bytes() == narrow
        return sorted(names), space.manifest()["complete"]

    space.project(["gfx942"], **{name: scale() for name in "abcd"})
    with rocdl_build.warm_workers():
        assert looked_at() == (["a"], False)
        rocdl_build.load_project().build()
        assert looked_at() == (["a"], True)
        space.write("kernels/b.mlir", scale("3.0"))
        space.hsaco("gfx942", "c").write_bytes(b"damaged")
        assert looked_at() == (["a", "b", "c"], False)
        assert looked_at() == (["a"], False)
        assert looked_at(**{"opt-level": 1}) == (["a", "b", "c", "d"], False)
