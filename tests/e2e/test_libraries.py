"""MLIR libraries: what a source uses of them is merged in, and nothing else of them matters."""

import re

import numpy as np
import pytest
from running import loaded
from support import case, disassembly, kernel, output_of, tree

import rocdl_build

LDS = "memref<64xf32, #gpu.address_space<workgroup>>"
DECLARED = "func.func private @f(f32) -> f32"
APPLY = """%x = memref.load %data[%t] : memref<64xf32>
%y = func.call @f(%x) : (f32) -> f32
memref.store %y, %data[%t] : memref<64xf32>"""
CALLER = kernel("%data: memref<64xf32>", APPLY, beside=DECLARED)


def function(name, body, visibility=""):
    return f"func.func {visibility} @{name}(%x: f32) -> f32 {{\n{body}\nreturn %y : f32\n}}\n"


def times(name, factor, visibility=""):
    return function(name, f"%k = arith.constant {factor} : f32\n%y = arith.mulf %x, %k : f32", visibility)


def chain(name, first, second):
    return function(name, f"%a = call @{first}(%x) : (f32) -> f32\n%y = call @{second}(%a) : (f32) -> f32")


def through_lds(name, offset):
    """Each thread gets the value of the thread `offset` further on."""
    body = f"""%t = gpu.thread_id x
    %s = memref.get_global @scratch : {LDS}
    memref.store %x, %s[%t] : {LDS}
    gpu.barrier
    %i = affine.apply affine_map<(t) -> ((t + {offset}) mod 64)>(%t)
    %y = memref.load %s[%i] : {LDS}"""
    return f'memref.global "private" @scratch : {LDS}\n{function(name, body)}'


def links(space, **libraries):
    return [word for name, text in libraries.items() for word in ("--link", space.write(f"lib/{name}.mlir", text))]


def test_libraries_use_each_other_and_keep_their_own_names(space):
    table = """%g = memref.get_global @table : memref<2xf32>
    %one = arith.constant 1 : index
    %k = memref.load %g[%one] : memref<2xf32>
    %y = arith.addf %x, %k : f32"""
    wave_sum = function("wave_sum", "%y = gpu.subgroup_reduce add %x : (f32) -> f32")
    first = "".join(f"func.func private @{name}(f32) -> f32\n" for name in ("g", "hook")) + through_lds("next", 1)
    first += times("helper", 2.0, "private") + chain("e", "helper", "next") + chain("d", "g", "hook")
    first += chain("f", "e", "d")
    second = 'memref.global "private" constant @table : memref<2xf32> = dense<[0.0, 5.0]>\n' + wave_sum
    second += function("helper", table, "private") + through_lds("skip", 2) + chain("g", "helper", "skip")
    own = f"{DECLARED}\nfunc.func private @wave_sum(f32) -> f32\n{times('helper', 7.0, 'private')}"
    source = kernel("%data: memref<64xf32>", APPLY, beside=own + chain("hook", "helper", "wave_sum"))
    given = links(space, first=first, second=f"gpu.module @library {{\n{second}}}")
    for kernels in loaded(space, source, "gfx942,gfx1100", *given):
        kernels.launch("main", data := np.arange(64, dtype=np.float32), block=64)
        waves = (np.roll(np.arange(64) * 2 + 5, -3) * 7).reshape(-1, kernels.wave_size)
        assert data.tolist() == waves.sum(axis=1).repeat(kernels.wave_size).tolist()
    assert space.figures("gfx942")["lds"] == 2 * 64 * 4
    assert re.findall(r"<(\w+)>:", disassembly(space.hsaco("gfx942"))) == ["main", "hook"]


PROGRAM = f"""{DECLARED}
func.func private @lane() -> f32
func.func private @fill(memref<64xf32>)
func.func @main() {{
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %data = memref.alloc() : memref<64xf32>
  %any = memref.cast %data : memref<64xf32> to memref<*xf32>
  gpu.host_register %any : memref<*xf32>
  call @fill(%data) : (memref<64xf32>) -> ()
  gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) threads(%t, %u, %v) in (%g = %c4, %h = %c1, %i = %c1) {{
    %old = memref.load %data[%t] : memref<64xf32>
    %lane = func.call @lane() : () -> f32
    %x = arith.addf %old, %lane : f32
    %y = func.call @f(%x) : (f32) -> f32
    memref.store %y, %data[%t] : memref<64xf32>
    gpu.terminator
  }}
  %x = memref.load %data[%c1] : memref<64xf32>
  %y = call @f(%x) : (f32) -> f32
  vector.print %y : f32
  return
}}
"""
FILL = kernel(
    "%data: memref<64xf32>",
    "%x = arith.constant 1.0 : f32\n" + APPLY.partition("\n")[2].replace("@f(", "@ninefold("),
    beside=f"{DECLARED}\n{chain('ninefold', 'f', 'f')}",
    module="fills",
)
FOR_PROGRAM = f"""{FILL}{times("f", 3.0, "private")}
func.func @lane() -> f32 {{
  %l = gpu.lane_id
  %i = arith.index_cast %l : index to i32
  %y = arith.sitofp %i : i32 to f32
  return %y : f32
}}
func.func @fill(%data: memref<64xf32>) {{
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch_func @fills::@main blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%data : memref<64xf32>)
  return
}}
"""


def test_host_code_and_launch_bodies_use_a_library(space):
    space.write("k.mlir", PROGRAM)
    given = links(space, common=FOR_PROGRAM)
    done = space.run("run", "k.mlir", "--chip", "gfx1100", "-j", "1", "-o", "out", "--emit", "host", *given)
    assert (float(done.out), done.err) == ((1 * 9 + 1) * 3 * 3, "")
    exported = output_of("llvm-nm-22", "--defined-only", "--extern-only", "--format=just-symbols", "out/k/host.o")
    assert exported.split() == ["main"]
    space.run("compile", "out/k/00-input.mlir", "--chip", "gfx1100", "-o", "again", "--until", "input", *given)


def test_only_what_a_kernel_uses_costs_a_back_end_run(space, tmp_path):
    linked = "define float @outside(float %x) {\n%y = fneg float %x\nret float %y\n}"
    space.write("lib/outside.ll", linked)
    used = "func.func private @outside(f32) -> f32\n" + chain("f", "helper", "outside")
    space.write("lib/common.mlir", used + times("helper", 2.0) + times("unused", 3.0))
    more = '[kernel.k]\nlink = ["lib/common.mlir", "lib/outside.ll", "lib/common.mlir"]'
    assert space.project(["gfx942"], more, k=CALLER).build("-j", "1").runs == 1
    space.write("lib/common.mlir", times("new", 1.5) + times("unused", 4.0) + times("helper", 2.0) + used)
    assert space.run("explain", "--json").json["would_run"]["stage:k/00-input"] == ["the library common.mlir changed"]
    assert space.build("-j", "1").runs == 0
    space.write("lib/common.mlir", used + times("helper", 5.0))
    assert space.build("-j", "1").runs == 1
    assert tree(space.out) == space.clean_build(tmp_path / "clean")
    assert space.manifest()["kernels"]["k"]["link"][0]["name"] == "lib/common.mlir"


def test_mistakes_are_refused_by_name_at_their_own_line(space):
    variable = "memref.global @count : memref<f32> = dense<0.0>\n"
    variable += function("f", "%g = memref.get_global @count : memref<f32>\n%y = memref.load %g[] : memref<f32>")
    constructor = "llvm.func @c() { llvm.return }\nllvm.mlir.global_ctors ctors = [@c], priorities = [0 : i32], data = [#llvm.zero]"
    cases = {
        "type": (CALLER, [times("f", 2.0).replace("f32", "f16")]),
        "dialect": (CALLER, ["llvm.func @f(%x: f32) -> f32 { llvm.return %x : f32 }"]),
        "twice": (CALLER, [times("f", 2.0), "\n" + times("f", 3.0)]),
        "own": (CALLER.replace(DECLARED, times("f", 2.0)), [times("f", 3.0)]),
        "inner": (CALLER, ["\nfunc.func private @g(f32) -> f32\n" + chain("f", "g", "g"), "func.func @g() { return }"]),
        "syntax": (CALLER, [function("f", "%y = arith.mulf %x : f32")]),
        "foreign": (CALLER, [function("f", "%y = tt.splat %x : f32")]),
        "lowering": (CALLER, [function("f", "%y = arith.negf %x : f32\nvector.print %y : f32")]),
        "undefined": (CALLER, ["func.func private @g(f32) -> f32\n" + chain("f", "g", "g")]),
        "variable": (CALLER + CALLER.replace("@kernels", "@more"), [variable]),
        "constructor": (CALLER, [constructor]),
    }
    expected = {
        "kernels/type.mlir:9": "'f' is declared here as `func.func (f32) -> f32`, and is `func.func (f16) -> f16` in lib/type0.mlir:1",
        "kernels/dialect.mlir:9": "is `llvm.func !llvm.func<f32 (f32)>` in lib/dialect0.mlir:1",
        "kernels/twice.mlir:9": "'f' has two definitions, in lib/twice0.mlir:1 and in lib/twice1.mlir:2",
        "kernels/own.mlir:9": "'f' has two definitions, in the source and in lib/own0.mlir:1",
        "lib/inner0.mlir:2": "is `func.func () -> ()` in lib/inner1.mlir:1",
        "lib/syntax0.mlir:2": "expected ','",
        "lib/foreign0.mlir:2": "'tt' is a foreign dialect, of Triton",
        "lib/lowering0.mlir:3": "vector.print works only on the host",
        "lib/undefined0.mlir:3": "'g'",
        "lib/variable0.mlir:1": "the variable 'count' would get their own",
        "lib/constructor0.mlir:2": "llvm.mlir.global_ctors would be lost",
    }
    more = ""
    for name, (_, libraries) in cases.items():
        paths = [str(space.write(f"lib/{name}{number}.mlir", text)) for number, text in enumerate(libraries)]
        more += f"[kernel.{name}]\nlink = {paths}\n"
    space.project(["gfx942"], more, **{name: source for name, (source, _) in cases.items()})
    errors = {f"{item['file']}:{item['line']}": item["message"] for item in space.build(status=1).json["diagnostics"]}
    assert errors.keys() == expected.keys(), errors
    for place, message in expected.items():
        assert message in errors[place]
    assert "--link: there is no file no.mlir" in space.compile(CALLER, "gfx942", "--link", "no.mlir", status=2).err


def test_the_simulator_points_at_the_library_as_it_is_now(space):
    racy = through_lds("f", 1).replace("gpu.barrier\n", "\n")
    space.write("checks.py", "import numpy\ndef k(kernels): kernels.launch('main', numpy.ones(64, 'f4'), block=64)")
    space.write("lib/common.mlir", racy)
    more = '[kernel.k]\nlink = "lib/common.mlir"\n[test.k]\nkernel = "k"\ncheck = "checks.py:k"'
    assert space.project(["gfx1100"], more, k=CALLER).build("-j", "1").runs == 1
    space.write("lib/common.mlir", "\n" * 10 + racy)
    done = space.run("test", "-j", "1", status=1, cwd=space.root / "kernels")
    assert "lib/common.mlir:18:" in done.err and "lib/common.mlir:15" in done.err
    with pytest.raises(rocdl_build.KernelFault, match=r"^lib/common.mlir:18:"):
        rocdl_build.load_kernels(space.out, "k").launch("main", np.ones(64, np.float32), block=64)


def test_llvm_functions_and_iree_dispatches_use_a_library(space):
    source = """llvm.func @f(f32) -> f32
    llvm.func @main(%p: !llvm.ptr) attributes {rocdl.kernel} {
      %x = llvm.load %p : !llvm.ptr -> f32
      %y = llvm.call @f(%x) : (f32) -> f32
      llvm.store %y, %p : f32, !llvm.ptr
      llvm.return
    }"""
    library = """llvm.mlir.global external constant @k(4.0 : f32) {addr_space = 4 : i32} : f32
    llvm.func @f(%x: f32) -> f32 {
      %p = llvm.mlir.addressof @k : !llvm.ptr<4>
      %k = llvm.load %p : !llvm.ptr<4> -> f32
      %y = llvm.fmul %x, %k : f32
      llvm.return %y : f32
    }"""
    (kernels,) = loaded(space, source, "gfx942", *links(space, low=library))
    kernels.launch("main", data := np.full(1, 2, np.float32), block=1)
    assert data[0] == 8
    head = case("iree-mfma-blocks-in-dict").partition("  %z = ")[0]
    body = "%t = gpu.thread_id x\n" + APPLY.replace("%data", "%p").replace("64x", "4x")
    dispatch = f"{head}{body}\nreturn }}\n{DECLARED}"
    (kernels,) = loaded(space, dispatch, "gfx942", "--pipeline", "iree-dispatch", *links(space, high=times("f", 3.0)))
    kernels.launch("tile", data := np.ones(4, np.float32), block=4)
    assert set(data) == {3.0}
