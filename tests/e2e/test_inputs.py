"""Files as people have them give the clean file's bytes."""

import codecs
import io

import pytest
from support import case, kernel, output_of, scale, tree

LAUNCH = "func.func @go(%m: memref<64xf32>) {\n%n = arith.constant 1 : index\n"
LAUNCH += "gpu.launch_func @kernels::@main blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%m : memref<64xf32>)\nreturn\n}\n"
BODY = scale() + LAUNCH
CLEAN = f"module attributes {{gpu.container_module}} {{\n{BODY}}}\n"


def outputs(space, name):
    return tree(space.out / name)


def bytecode(text):
    from flydsl._mlir import ir

    with ir.Context():
        ir.Module.parse(text).operation.write_bytecode(buffer := io.BytesIO())
    return buffer.getvalue()


def test_spellings_of_one_source(space):
    forms = {
        "bom": codecs.BOM_UTF8 + CLEAN.encode(),
        "crlf": CLEAN.replace("\n", "\r\n"),
        "utf16": CLEAN.encode("utf-16"),
        "utf16be": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        "latin1": f"// café\n{CLEAN}".encode("latin-1"),
        "mön noyau = $x": CLEAN,
        "lit": f"// RUN: mlir-opt %s \\\n// RUN: | FileCheck %s\n// CHECK: gpu.container_module {{{{\n{CLEAN}",
        "no-attribute": f"module {{\n{BODY}}}",
        "empty-attributes": f"module attributes {{}} {{\n{BODY}}}",
        "no-module": "!alias = f32\n" + BODY.replace("%k : f32", "%k : !alias") + "// the end",
        "bytecode": bytecode(CLEAN),
    }
    space.project(["gfx942"], clean=CLEAN, **forms)
    assert space.build(cwd=space.root / "kernels").runs == 1
    for name in forms:
        assert outputs(space, name) == outputs(space, "clean"), name


def test_spellings_of_one_project(space):
    space.project(["gfx942"], '[options]\nopt-level = 3\nabi = "600"', k=scale()).build()
    clean = tree(space.out)
    loose = "# café\n[build]\nsources = 'kernels/*.mlir'\nchips = 'MI300X'\n[options]\nopt_level = '3'\nabi = 600\n"
    for data in (loose.encode("utf-8-sig"), loose.replace("\n", "\r\n").encode("latin-1"), loose.encode("utf-16")):
        space.write("rocdl-build.toml", data)
        assert space.build().runs == 0 and tree(space.out) == clean


def around(body):
    load = "%v = memref.load %m[%t] : memref<?xvector<4xf32>>\n"
    return kernel(
        "%m: memref<?xvector<4xf32>>, %i: i32, %f: f32",
        f"{load}{body}\nmemref.store %r, %m[%t] : memref<?xvector<4xf32>>",
    )


TENSOR = """func.func @f() -> f32 { %t = arith.constant dense<1.0> : tensor<f32>
%m = bufferization.TO
%x = memref.load %m[] : memref<f32>
return %x : f32 }"""
OLD_AND_NEW = {
    "case": (case("older-syntax"), case("older-syntax").replace("<none>", "none").replace('" %y', '", %y')),
    "elements": (
        around(
            "%e = vector.extractelement %v[%i : i32] : vector<4xf32>\n%r = vector.insertelement %e,\n%v[%t : index] : vector<4xf32>"
        ),
        around(
            "%n = arith.index_cast %i : i32 to index\n%e = vector.extract %v[%n] : f32 from vector<4xf32>\n%r = vector.insert %e, %v[%t] : f32 into vector<4xf32>"
        ),
    ),
    "splat": (
        around("%r = vector.splat %f : vector<4xf32>"),
        around("%r = vector.broadcast %f : f32 to vector<4xf32>"),
    ),
    "kernel": (scale().replace(") kernel ", ") attributes {gpu.kernel}"), scale()),
    "kernel-and-more": (
        scale().replace(") kernel ", ") attributes {gpu.kernel, gpu.known_block_size = array<i32: 64, 1, 1>}"),
        scale().replace(") kernel ", ") kernel attributes {known_block_size = array<i32: 64, 1, 1>}"),
    ),
}


def test_older_syntax_builds_the_same_bytes_with_a_warning(space):
    sources = {
        f"{age}-{name}": text
        for name, pair in OLD_AND_NEW.items()
        for age, text in zip(("old", "new"), pair, strict=True)
    }
    error = space.project(["gfx942"], **sources).build().err
    assert "new-" not in "".join(line for line in error.splitlines() if "warning" in line)
    assert (
        'old-case.mlir:11:5: warning: older MLIR syntax; today it is written `gpu.printf "doubled: %f\\n", %y`' in error
    )
    for name in OLD_AND_NEW:
        assert f"old-{name}.mlir:" in error and outputs(space, f"old-{name}") == outputs(space, f"new-{name}")


@pytest.mark.parametrize("old", ["to_memref %t : memref<f32>", "to_memref %t : tensor<f32> to memref<f32>"])
def test_to_memref(space, old):
    sources = {
        "old": scale() + TENSOR.replace("TO", old),
        "new": scale() + TENSOR.replace("TO", "to_buffer %t : tensor<f32> to memref<f32>"),
    }
    assert "old.mlir:13:6: warning" in space.project(["gfx942"], **sources).build().err
    assert outputs(space, "old") == outputs(space, "new")


def test_older_syntax_keeps_lines_and_leaves_strings_and_comments(space):
    body = '// vector.splat %f : vector<4xf32>\ngpu.printf "amdgpu.sched_barrier allow = <none>"\n%r = arith.addf %v, %v : vector<4xf32>'
    assert "warning" not in space.compile(around(body), "gfx942").err
    assert "allow = <none>" in (space.out / "k/00-input.mlir").read_text()
    broken = OLD_AND_NEW["elements"][0].replace("memref.store %r", "memref.store %typo")
    assert "k.mlir:8:14: error" in space.compile(broken, "gfx942", status=1).err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            bytecode(CLEAN)[:4] + b"\x63" + bytecode(CLEAN)[5:],
            "k.mlir: error: the pinned MLIR cannot read this bytecode, written by 'MLIR",
        ),
        ("module {" * 100_000, "k.mlir:1:2056: error: brackets are nested over the limit of 256"),
        (b"\x7fELF\0\0\0", "k.mlir: error: not MLIR"),
        (b"gpu.module @caf\xe9 {}", "k.mlir:1:"),
        (scale().replace("arith.mulf", "arith.mull"), "k.mlir:6:10: error: custom op 'arith.mull' is unknown"),
    ],
    ids=["bytecode", "nesting", "binary", "bytes", "typo"],
)
def test_what_is_not_mlir(space, content, message):
    assert message in space.compile(content, "gfx942", status=1).err


def test_an_oversized_source_is_refused_unread(space):
    with space.write("big.mlir", "").open("r+b") as file:
        file.truncate(65 * 2**20)
    assert "over the limit of 64 MiB" in space.run("compile", "big.mlir", "--chip", "gfx942", "-o", "out", status=2).err


def test_a_sources_debug_information_survives(space):
    debug = """#file = #llvm.di_file<"gen.py" in "/src">
    #unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file, isOptimized = true, emissionKind = LineTablesOnly>
    #sub = #llvm.di_subprogram<id = distinct[1]<>, compileUnit = #unit, scope = #file, name = "main", file = #file, line = 3, subprogramFlags = "Definition", type = #llvm.di_subroutine_type<>>
    gpu.module @kernels { llvm.func @main() attributes {gpu.kernel, rocdl.kernel} { llvm.return loc("gen.py":77:1) } loc(fused<#sub>["gen.py":3:1]) }"""
    space.compile(debug, "gfx942")
    assert " 77 " in output_of("llvm-dwarfdump-22", "--debug-line", space.hsaco("gfx942"))


def test_comparisons_and_spaced_brackets_are_not_nesting(space):
    aliases = "".join(f"#set{n} = affine_set<(d0) : (d0<={n}, d0>=0) >\n" for n in range(300))
    assert space.compile(aliases + scale(), "gfx942", "--json").runs == 1
