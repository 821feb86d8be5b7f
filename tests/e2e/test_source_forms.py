"""A kernel is built wherever it stands and however it is marked, or else a message says that it is not."""

import re

import numpy as np
from hosts import errors_of, function, launch
from support import case, kernel, readelf

import rocdl_build

CHIPS = ("gfx942", "gfx1100")
ONE = "blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)"


def built(space, **sources):
    """What the build said, and each source's kernels on both wave sizes."""
    done = space.project(CHIPS, **sources).build("-j", "1")
    return done.err, {name: [rocdl_build.load_kernels(space.out, name, chip=c) for c in CHIPS] for name in sources}


def written_by(targets, name):
    wide, narrow = np.zeros((2, 4), np.int32)
    for kernels, out in zip(targets, (wide, narrow), strict=True):
        kernels.launch(name, out, block=4)
    assert wide.tolist() == narrow.tolist()
    return wide.tolist()


def written_from_host(targets, name):
    targets[0].call(name, out := np.zeros(4, np.int32))
    return out.tolist()


def kernels_in(path):
    return sorted(set(re.findall(r"\.symbol: +'?(.*)\.kd", readelf(path))))


def iota(marks="attributes {rocdl.kernel}", head="", name="iota", value="%v = llvm.freeze %t : i32"):
    """A kernel in the LLVM dialect, which stores %v."""
    return f"""llvm.func {head} @{name}(%p: !llvm.ptr<1>) {marks} {{
    %t = rocdl.workitem.id.x : i32
    {value}
    %at = llvm.getelementptr %p[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
    llvm.store %v, %at : i32, !llvm.ptr<1>
    llvm.return
    }}\n"""


def fill(number, name="main", module="kernels"):
    body = f"%v = arith.constant {number} : i32\nmemref.store %v, %out[%t] : memref<4xi32>"
    return kernel("%out: memref<4xi32>", body, module=module, name=name)


PLAIN_FUNCTION = """func.func private @iota(%out: memref<4xi32>) attributes {gpu.kernel} {
%t = gpu.thread_id x
%v = arith.index_cast %t : index to i32
memref.store %v, %out[%t] : memref<4xi32>
return
}
"""
MARKED = {
    "top-level": case("llvm-kernel-top-level"),
    "beside": case("llvm-kernel-dropped"),
    "gpu-mark": iota("attributes {gpu.kernel}"),
    "nvvm-mark": f"gpu.module @dev {{ {iota('attributes {nvvm.kernel}')} }}",
    "convention": iota("", "amdgpu_kernelcc"),
    "internal": fill(1).removesuffix("}\n") + iota(head="internal") + "}",
    "function": PLAIN_FUNCTION,
    "function-inside": f"gpu.module @dev {{ {PLAIN_FUNCTION} }}",
    "name-taken": fill(1) + iota(),
    "wrapped": f"module @outer {{ module {{ {iota()} }} }}",
}
SHARED_HELPER = """llvm.mlir.global internal constant @step(3 : i32) : i32
llvm.func @times(%x: i32) -> i32 {
%at = llvm.mlir.addressof @step : !llvm.ptr
%k = llvm.load %at : !llvm.ptr -> i32
%y = llvm.mul %x, %k : i32
llvm.return %y : i32 }
func.func @host(%x: i32) -> i32 { %y = llvm.call @times(%x) : (i32) -> i32 return %y : i32 }
""" + iota(value="%v = llvm.call @times(%t) : (i32) -> i32")


def test_every_mark_makes_a_kernel(space):
    said, kernels = built(space, helper=SHARED_HELPER, **MARKED)
    assert "warning" not in said
    for name in MARKED:
        assert written_by(kernels[name], "iota") == [0, 1, 2, 3], name
    assert kernels_in(space.hsaco("gfx942", "top-level")) == ["iota"]
    assert kernels_in(space.hsaco("gfx942", "beside", "dev")) == ["iota", "mark"]
    assert kernels_in(space.hsaco("gfx942", "name-taken", "kernels_2")) == ["iota"]
    assert written_by(kernels["helper"], "iota") == [0, 3, 6, 9]
    assert kernels["helper"][0].call("host", 5) == 15


def launching(number, function_name="f"):
    body = f"gpu.launch_func @kernels::@main {ONE} args(%out : memref<4xi32>)"
    return fill(number) + function("%out: memref<4xi32>", body, function_name)


def outlining(number, name):
    helper = f"func.func private @value() -> i32 {{ %v = arith.constant {number} : i32 return %v : i32 }}\n"
    body = launch("%v = func.call @value() : () -> i32\nmemref.store %v, %out[%t] : memref<4xi32>")
    return helper + function("%out: memref<4xi32>", body, name)


MAPPED = function(
    "%out: memref<4xi32>",
    "scf.forall (%i) in (4) { %v = arith.index_cast %i : index to i32 memref.store %v, %out[%i] : memref<4xi32> }"
    " {mapping = [#gpu.block<x>]}",
)


def modules(*bodies):
    return "".join(f"module {{\n{body}}}\n" for body in bodies)


def test_sibling_and_nested_modules(space):
    caller = "func.func private @f(memref<4xi32>)\n"
    caller += function("%out: memref<4xi32>", "call @f(%out) : (memref<4xi32>) -> ()", "g")
    said, kernels = built(
        space,
        siblings=case("nested-module"),
        same=modules(launching(1), launching(2)),
        nested=launching(1) + modules(launching(2, "g") + modules(launching(3, "h"))),
        helpers=modules(outlining(1, "f"), outlining(2, "g")),
        mapped=fill(1) + modules(MAPPED),
        declared=modules(caller, launching(7)),
    )
    assert written_by(kernels["siblings"], "dev::mark") == written_by(kernels["siblings"], "dev2::mark") == [0, 1, 2, 3]
    for source, functions in [("same", ["f", "f_2"]), ("nested", "fgh"), ("helpers", "fg")]:
        assert [written_from_host(kernels[source], name)[3] for name in functions] == [1, 2, 3][: len(functions)]
    assert written_from_host(kernels["mapped"], "f") == [0, 1, 2, 3]
    assert written_from_host(kernels["declared"], "g") == [7] * 4
    assert re.search(r"same.mlir:18:1: warning: another module has 'kernels' too, .* as 'kernels_2'", said)
    assert "helpers.mlir" not in said and "declared.mlir" not in said


def test_one_module_declares_the_global_of_another(space):
    table = "memref.global constant @table : memref<4xi32>"
    copy = "%table = memref.get_global @table : memref<4xi32> memref.copy %table, %out : memref<4xi32> to memref<4xi32>"
    _, kernels = built(space, k=modules(table + function("%out: memref<4xi32>", copy), f"{table} = dense<7> {fill(1)}"))
    assert written_from_host(kernels["k"], "f") == [7] * 4


def test_doit_knows_every_code_object_beforehand(space):
    space.project(["gfx942"], stray=fill(1) + iota(), mapped=fill(1) + MAPPED)
    files = ["build/stray/gfx942/kernels_2.hsaco", "build/mapped/gfx942/f_kernel.hsaco"]
    space.doit(*files)
    assert [kernels_in(space.root / file) for file in files] == [["iota"], ["f_kernel"]]


def test_what_would_be_left_out_is_refused_at_its_line(space):
    variable = "llvm.mlir.global internal @step(3 : i32) : i32"
    layout = "module attributes {dlti.dl_spec = #dlti.dl_spec<index = 32 : i64>} {"
    host_call = "llvm.func @host(%p: !llvm.ptr<1>) { llvm.call @iota(%p) : (!llvm.ptr<1>) -> () llvm.return }"
    cases = {
        "declared": (fill(1).removesuffix("}\n") + "llvm.func @gone() attributes {rocdl.kernel} }", "@gone", "no body"),
        "kernel-called": (
            iota() + host_call.replace(">) {", ">) attributes {rocdl.kernel} {\n"),
            "llvm.call",
            "is a kernel, which cannot",
        ),
        "returns": (
            "llvm.func @k(%x: i32) -> i32 attributes {rocdl.kernel} { llvm.return %x : i32 }",
            "@k",
            "returns a value",
        ),
        "in-function": (f"func.func @f() {{\nbuiltin.module {{ {fill(1)} }} return }}", "gpu.module", "is never built"),
        "in-gpu-module": (f"gpu.module @outer {{\n{fill(1)} }}", "@kernels", "is never built; move it out"),
        "module-in-gpu-module": (
            fill(1).removesuffix("}\n") + f"builtin.module {{\n{iota()} }} }}",
            "builtin.module",
            "left unlowered",
        ),
        "called": (iota() + host_call, "@iota", "host code refers to the kernel 'iota'"),
        "variable": (SHARED_HELPER.replace("internal constant", "internal"), variable, "each would get its own"),
        "result": ("func.func @f(%x: i32) -> i32 attributes {gpu.kernel} { return %x : i32 }", "@f", "returns a value"),
        "layouts": (f"{modules(fill(1))}{layout}\n{fill(2, module='other')} }}", "dlti", "give it a file of its own"),
        "types": (modules("func.func private @f(i32)\n", launching(1)), "@f(%out", "with another type"),
        "binary": ('gpu.binary @done [#gpu.object<#rocdl.target<chip = "gfx942">, "">]', "@done", "compiled already"),
        "upstream": (fill(1) + iota(), "@iota", "outside of any gpu.module, so it is not built"),
        "upstream-mark": (case("llvm-kernel-dropped"), "@iota", "mark it `rocdl.kernel`"),
    }
    more = "".join(f'[kernel.{name}]\npipeline = "upstream"\n' for name in cases if name.startswith("upstream"))
    errors = errors_of(space, {name: source for name, (source, _, _) in cases.items()}, more=more)
    wrong = {
        name: errors.get(name)
        for name, (_, line, message) in cases.items()
        if name not in errors or line not in errors[name][0] or message not in errors[name][1]
    }
    assert not wrong


BAD_NAMES = [
    "1st",
    "a b",
    "a-b",
    "naïve",
    "a@b",
    ".text",
    ".Lx",
    "llvm.k",
    "a,b",
    "a\\22b",
    "a:b",
    "_DYNAMIC",
    ".",
    "$",
]
# The assembler's own words, and YAML's, which its metadata is written in.
GOOD_NAMES = ["a.b", "$a", "_", "v0", "s1", "exec", "vcc", "off", "s_endpgm", "null", "true", "n", "e1", ".inf", "max"]


def test_a_kernels_name_is_kept_or_refused(space):
    sources = {f"k{number}": fill(1, f'"{name}"') for number, name in enumerate(BAD_NAMES)}
    good = "".join(iota(name=f'"{name}"') for name in GOOD_NAMES)
    errors = errors_of(space, sources | {"good": good, "descriptor": iota(name="a") + iota(name="a.kd")})
    assert set(errors) == {*sources, "descriptor"}, errors.get("good")
    for line, message in errors.values():
        assert ".func" in line and message.startswith("the assembler cannot take"), message
    assert kernels_in(space.hsaco("gfx942", "good")) == sorted(GOOD_NAMES)


def with_helper_named(*names):
    helpers = "".join(
        f'func.func @"{name}"(%x: i32) -> i32 attributes {{no_inline, passthrough = ["noinline"]}} {{ '
        "%k = arith.constant 3 : i32 %y = arith.addi %x, %k : i32 return %y : i32 }\n"
        for name in names
    )
    calls = "".join(f'%v{n + 1} = func.call @"{name}"(%v{n}) : (i32) -> i32\n' for n, name in enumerate(names))
    body = f"%v0 = arith.index_cast %t : index to i32\n{calls}memref.store %v{len(names)}, %out[%t] : memref<4xi32>"
    return kernel("%out: memref<4xi32>", body, beside=helpers)


def test_a_helper_may_have_any_name(space):
    names = [*BAD_NAMES, *GOOD_NAMES, "_1st", "main.kd"]
    _, kernels = built(space, k=with_helper_named(*names))
    assert written_by(kernels["k"], "main") == [number + 3 * len(names) for number in range(4)]


def test_without_assembler_names(space):
    error = space.without(["assembler-names"], "gfx942", with_helper_named("1st")).build(status=1).err
    assert "LLVM: expected identifier" in error
