"""Line tables, LLVM's flags and attributes, denormals and fast math, as the code objects show them."""

import re

import numpy as np
import pytest
from running import simulated
from support import disassembly, kernel, output_of, scale, tree

import rocdl_build

LIBRARY = """// A library.
func.func @twice(%x: f32) -> f32 {
  %y = math.tanh %x : f32
  return %y : f32
}"""
TEMPLATE = kernel(
    "%data: memref<64xf32>",
    """//$ for step in range(3)
    // ${step}
    //$ endfor
    %x = memref.load %data[%t] : memref<64xf32>
    %y = func.call @twice(%x) : (f32) -> f32
    %z = arith.divf %y, %x : f32 loc("model.py":77:5)
    memref.store %z, %data[%t] : memref<${64}xf32>""",
    beside="func.func private @twice(f32) -> f32",
)
LINALG = """func.func @forward(%a: memref<64xf32>, %b: memref<64xf32>) {

  linalg.add ins(%a, %a : memref<64xf32>, memref<64xf32>) outs(%b : memref<64xf32>)
  return
}"""
SUM_OF_PRODUCT = kernel(
    "%a: memref<?xf32>, %b: memref<?xf32>, %c: memref<?xf32>",
    """%x = memref.load %a[%t] : memref<?xf32>
    %y = memref.load %b[%t] : memref<?xf32>
    %p = arith.mulf %x, %y : f32
    %s = arith.addf %p, %x : f32
    memref.store %s, %c[%t] : memref<?xf32>
    memref.store %x, %b[%t] : memref<?xf32>""",
)


def lines_of(path):
    """The files and lines that llvm-dwarfdump finds for the addresses of the line table."""
    table = output_of("llvm-dwarfdump-22", "--debug-line", path)
    addresses = re.findall(r"^(0x[0-9a-f]{16}) ", table, re.M)
    found = re.findall(r"^(.+):(\d+):\d+$", output_of("llvm-symbolizer-22", f"--obj={path}", *addresses), re.M)
    return {(file, int(line)) for file, line in found if line != "0"}


def test_line_tables_name_the_users_files_and_follow_edits(space, tmp_path):
    more = """[options]\ndebug = true
    [kernel.t]\nsource = "t/t.mlir.in"\nlink = "lib/l.mlir"\n[kernel.add]\npipeline = "linalg"
    """
    space.write("t/t.mlir.in", TEMPLATE), space.write("lib/l.mlir", LIBRARY)
    space.project(["gfx942"], more, k=scale(), add=LINALG).build()
    assert lines_of(space.hsaco("gfx942")) >= {("kernels/k.mlir", line) for line in (4, 6, 7)}
    of_template = lines_of(space.hsaco("gfx942", "t"))
    assert of_template >= {("t/t.mlir.in", 7), ("t/t.mlir.in", 10), ("lib/l.mlir", 3), ("model.py", 77)}
    assert {file for file, _ in of_template} == {"t/t.mlir.in", "lib/l.mlir", "model.py"}
    (of_linalg,) = map(lines_of, (space.out / "add/gfx942").glob("*.hsaco"))
    assert ("kernels/add.mlir", 3) in of_linalg and {file for file, _ in of_linalg} == {"kernels/add.mlir"}

    space.write("kernels/k.mlir", "// One line down.\n" + scale())
    space.write("lib/l.mlir", "\n" + LIBRARY)
    space.write("kernels/add.mlir", LINALG + "\n// No line moves.")
    assert space.build().runs == 2
    assert ("kernels/k.mlir", 8) in lines_of(space.hsaco("gfx942"))
    assert tree(space.out) == space.clean_build(tmp_path / "elsewhere")

    space.build("--kernel", "k", "--set", "debug=false")
    space.write("kernels/k.mlir", scale())
    assert space.build("--kernel", "k", "--set", "debug=false").runs == 0
    assert ".debug_line" not in output_of("llvm-readelf-22", "--sections", space.hsaco("gfx942"))


def test_llvm_flags_reach_one_kernel_alone(space):
    """One worker builds them all. The flags are a number, a name from a list, and a switch."""
    more = """[kernel.a]\nrocdl-cmd-options = "-mllvm -amdgpu-kernarg-preload-count=2"\noutput.assembly = true
    [kernel.b]\nrocdl-cmd-options = "-amdgpu-waitcnt-forcezero --amdgpu-atomic-optimizer-strategy=None"
    [kernel.c]\nrocdl-cmd-options = "-amdgpu-waitcnt-forcezero"\nfeatures = "+nothing"
    """
    space.project(["gfx942"], more, a=scale(), b=scale(), c=scale(), z=scale())
    assert "not applied" not in space.build("-j", "1", status=1).err
    space.run("compile", "kernels/z.mlir", "--chip", "gfx942", "-o", "alone", "--no-cache")
    plain = space.root / "alone/z/gfx942/kernels.hsaco"
    assert space.hsaco("gfx942", "z").read_bytes() == plain.read_bytes()
    assert "preload_length 4" in (space.out / "a/gfx942/kernels.s").read_text()
    assert "preload_length 4" in descriptor(space.hsaco("gfx942", "a"))
    assert disassembly(space.hsaco("gfx942", "b")).count("s_waitcnt") > disassembly(plain).count("s_waitcnt")


def test_a_flag_that_cannot_be_applied_gets_a_warning_at_its_place(space):
    reasons = {
        "-no-such": "LLVM has no such flag",
        "-unroll-threshold=many": "LLVM says: 'many' value invalid for uint",
        "-unroll-threshold": "it needs a value",
        "-enable-misched=2": "it takes only true or false",
        "-help": "it prints or stops",
        "-info-output-file=x": "it names a file",
        "word": "a flag is -NAME",
    }
    space.project(["gfx942"], f'[kernel.k]\nrocdl-cmd-options = "{" ".join(reasons)}"', k=scale(), plain=scale())
    said = space.build().err
    for word, reason in reasons.items():
        assert f"rocdl-build.toml:5:1: warning: kernel.k.rocdl-cmd-options: '{word}' is not applied: {reason}" in said
    assert space.hsaco("gfx942").read_bytes() == space.hsaco("gfx942", "plain").read_bytes()


def test_a_vector_of_odd_lanes_cannot_be_preloaded(space):
    def source(mark):
        arguments = f"%a: vector<4xi8> {mark}, %b: vector<8xi4> {mark}, %c: vector<4xi64>"
        return f"gpu.module @kernels {{\nllvm.func @f({arguments}) attributes {{gpu.kernel}} {{ llvm.return }}\n}}"

    flag = "rocdl-cmd-options=-amdgpu-kernarg-preload-count="
    message = "k.mlir:2:1: error: LLVM misreads argument 1, vector<8xi4>, when it is preloaded; "
    assert message + "drop its" in space.project(["gfx942"], k=source("{llvm.inreg}")).build(status=1).err
    assert message + "lower" in space.project(["gfx942"], k=source("")).build("--set", f"{flag}2", status=1).err
    assert message + "lower" in space.build("--set", f"{flag}0x2", status=1).err
    space.build("--set", f"{flag}1")
    assert "preload_length 1" in descriptor(space.hsaco("gfx942"))


def test_without_llvm_flags(space):
    space.without(["llvm-flags"], "gfx942", scale(), '[options]\nrocdl-cmd-options = "-amdgpu-kernarg-preload-count=2"')
    assert "is not applied: MLIR ignores `opts`" in space.build().err
    assert "preload_length 4" not in descriptor(space.hsaco("gfx942"))


def descriptor(path):
    return output_of("llvm-objdump-22", "--disassemble-all", "--section=.rodata", path)


def test_flushing_denormals_sets_the_mode_and_the_simulator_follows(space):
    tiny = np.float32(2.0**-130)
    for mode, field, expected in [("keep", 3, [tiny * 2**20 + tiny, 2.0**-127, 6]), ("flush", 0, [0, 2.0**-126, 6])]:
        for kernels in simulated(space, SUM_OF_PRODUCT, "gfx942,gfx1100", "--set", f"denormals={mode}"):
            text = descriptor(space.hsaco(kernels.chip))
            assert f"float_denorm_mode_32 {field}" in text and "float_denorm_mode_16_64 3" in text
            a, b = np.array([tiny, 2.0**-126, 2], np.float32), np.array([2**20, -0.5, 2], np.float32)
            c = np.ones(3, np.float32)
            kernels.launch("main", a, b, c, block=(3,))
            np.testing.assert_array_equal(c, np.array(expected, np.float32))
            np.testing.assert_array_equal(b, a)


def test_a_rounding_mode_keeps_denormals_beside_infinities_when_flushing(space):
    body = SUM_OF_PRODUCT.replace("arith.mulf %x, %y", "arith.mulf %x, %y upward").replace(
        "addf %p, %x", "divf %p, %x upward"
    )
    (kernels,) = simulated(space, body, "gfx942", "--set", "denormals=flush")
    a, b, c = np.array([1e-40, -1e-40, 1e-40], "f4"), np.array([np.inf, np.inf, 2], "f4"), np.zeros(3, "f4")
    kernels.launch("main", a, b, c, block=3)
    assert c.tolist() == [np.inf, np.inf, 2]


def test_linked_code_must_suit_a_kernel_that_flushes(space):
    body = "%y = llvm.call @ratio(%x, %x) : (f32, f32) -> f32\nmemref.store %y, %out[] : memref<f32>"
    source = kernel("%out: memref<f32>, %x: f32", body, beside="llvm.func @ratio(f32, f32) -> f32")
    # In text, LLVM no longer reads the older attribute.
    modes = {'"denormal-fp-math-f32"="preserve-sign"': 1, "denormal_fpenv(float: preservesign)": 0}
    modes["denormal_fpenv(dynamic)"] = 0
    for mode, status in modes.items():
        function = f"define float @ratio(float %x, float %y) {mode} {{\n%r = fdiv float %x, %y\nret float %r\n}}"
        space.write("x.ll", f'target triple = "amdgcn-amd-amdhsa"\n{function}')
        said = space.compile(source, "gfx942", "--link", "x.ll", "--set", "denormals=flush", status=status).err
        if status:
            assert "x.ll: error: 'ratio' counts on f32 denormals" in said
        else:
            # A division needs denormals, so in this mode it turns them on for the while.
            assert "s_setreg" in disassembly(space.hsaco("gfx942"))


def test_a_cap_on_waves_that_llvm_ignores_gets_a_warning(space):
    space.project(["gfx942"], '[kernel.k]\nfunction-attributes = "amdgpu-waves-per-eu=1,2"', k=scale())
    assert "k.mlir:2:1: warning: kernel 'main' has 8 waves per SIMD, over its" in space.build().err
    assert "warning" not in space.build("--set", "max-block-size=256").err
    assert space.figures("gfx942")["occupancy"] == 2


def test_daz_alone_says_that_it_does_not_act(space):
    said = space.extending("[pass.attach-target]\nwith.daz = true", ["gfx942"]).build().err
    assert "k.mlir:2:1: warning: the target's `daz` does not change the kernel's mode" in said
    assert "warning" not in space.build("--set", "denormals=flush").err


@pytest.mark.parametrize("name", ["denormal-fp-math", "denormal-fp-math-f32"])
def test_an_older_spelling_of_the_mode_says_that_it_does_not_act(space, name):
    marks = f'gpu.kernel, rocdl.kernel, passthrough = [["{name}", "preserve-sign,preserve-sign"]]'
    source = f"gpu.module @kernels {{\nllvm.func @main() attributes {{{marks}}} {{ llvm.return }}\n}}"
    assert f"k.mlir:2:1: warning: LLVM ignores '{name}'; use" in space.project(["gfx942"], k=source).build().err
    assert "float_denorm_mode_32 3" in descriptor(space.hsaco("gfx942"))


def test_fast_math_in_a_matrix(space):
    space.project(["gfx942"], '[kernel.k]\nmatrix.fast-math = [false, true, "contract", "nnan,ninf"]', k=SUM_OF_PRODUCT)
    space.build()
    fused = {name for name in space.manifest()["kernels"] if "v_fma" in disassembly(space.hsaco("gfx942", name))}
    assert fused == {"k.fast-math-true", "k.fast-math-contract"}


DOT = """%zero = arith.constant 0.0 : f32
%result = vector.contract {FLAGS iterator_types = ["reduction"],
  indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> ()>]}
  %x, %y, %zero : vector<8xf32>, vector<8xf32> into f32"""


@pytest.mark.parametrize(
    ("kind", "result", "lines", "flags"),
    [
        ("complex<f32>", "complex<f32>", "%result = complex.div %x, %y FLAGS : complex<f32>", "fastmath<fast>"),
        ("vector<8xf32>", "f32", DOT, "fastmath = #arith.fastmath<fast>,"),
    ],
    ids=["complex", "contract"],
)
def test_fast_math_is_as_if_it_were_written(space, kind, result, lines, flags):
    body = f"""%x = memref.load %a[%t] : memref<?x{kind}>
    %y = memref.load %b[%t] : memref<?x{kind}>
    {lines}
    memref.store %result, %c[%t] : memref<?x{result}>"""
    source = kernel(f"%a: memref<?x{kind}>, %b: memref<?x{kind}>, %c: memref<?x{result}>", body)
    plain, written = source.replace("FLAGS", ""), source.replace("FLAGS", flags)
    space.project(["gfx942"], "[kernel.k]\nfast-math = true", k=plain, plain=plain, written=written).build()
    k, plain, written = (space.hsaco("gfx942", name).read_bytes() for name in ("k", "plain", "written"))
    assert k == written != plain


def test_fast_math_lets_a_search_start_from_an_infinity(space):
    source = """func.func @f(%x: tensor<3x70xf32>) -> (tensor<3x70xf32>, tensor<3xi32>) {
      %shares = linalg.softmax dimension(1) ins(%x : tensor<3x70xf32>) outs(%x : tensor<3x70xf32>) -> tensor<3x70xf32>
      %places = tosa.argmax %x {axis = 1 : i32} : (tensor<3x70xf32>) -> tensor<3xi32>
      return %shares, %places : tensor<3x70xf32>, tensor<3xi32> }"""
    space.compile(source, "gfx942", "--pipeline", "linalg", "--set", "fast-math=true")
    lowered = (space.out / "k/gfx942/04-device.mlir").read_text()
    flags = re.findall(r"llvm\.(?:intr\.maximum|fcmp).*#llvm.fastmath<(.*?)>", lowered)
    assert flags and set(flags) == {"nnan, nsz, arcp, contract, afn, reassoc"}


def test_a_spills_budget_says_that_it_does_not_see_into_a_helper(space):
    helper = """func.func private @helper(%from: !m, %to: !m, %i: index) attributes {no_inline, llvm.no_inline} {
      %x = memref.load %from[%i] : !m
      gpu.barrier
      memref.store %x, %to[%i] : !m
      return }"""
    call = "func.call @helper(%from, %to, %t) : (!m, !m, index) -> ()"
    source = "!m = memref<64xvector<256xf32>>\n" + kernel("%from: !m, %to: !m", call, beside=helper)
    said = space.project(["gfx942"], "[budget]\nspills = 0", k=source).build().err
    assert "budget.spills does not see into 'helper'" in said and "scratch_store" in disassembly(space.hsaco("gfx942"))
    assert "bytes of scratch" in space.project(["gfx942"], "[budget]\nscratch = 0").build(status=1).err


def test_waves_per_eu_and_attributes_cap_the_registers(space):
    body = """%x = memref.load %data[%t] : memref<?xvector<96xf32>>
    gpu.barrier
    memref.store %x, %out[%t] : memref<?xvector<96xf32>>"""
    more = """[options]\nmax-block-size = 64\n[budget]\nspills = 1000\n[kernel.k]\nmatrix.waves-per-eu = [0, 8, 20]
    [kernel.capped]\nsource = "kernels/k.mlir"\nfunction-attributes = "amdgpu-num-vgpr=48 optsize"
    """
    source = kernel("%data: memref<?xvector<96xf32>>, %out: memref<?xvector<96xf32>>", body)
    said = space.project(["gfx906"], more, k=source).build().err
    used = {name: space.figures("gfx906", name)["vgprs"] for name in space.manifest()["kernels"]}
    assert used["k.waves-per-eu-8"] <= 32 < used["capped"] <= 48 < 96 <= used["k.waves-per-eu-0"]
    assert re.search(r"k.mlir:2:1: warning: .*desired occupancy was 20", said)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('function-attributes = "target-features=+mai-insts"', "cannot take 'target-features'; it takes amdgpu-"),
        ('function-attributes = "amdgpu-sched-strategy=max"', "amdgpu-sched-strategy takes a value that matches"),
        ('matrix.fast-math = ["nnan", "quick"]', "fast-math cannot take 'quick'"),
        ("waves-per-eu = -1", "waves-per-eu is one of 0, 1,"),
    ],
)
def test_bad_values_are_refused_at_their_line(space, setting, message):
    space.project(["gfx1100"], f"[kernel.k]\n{setting}", k=scale())
    with pytest.raises(rocdl_build.ConfigError, match=f"rocdl-build.toml:5:1: error: .*{message}"):
        rocdl_build.load_project(space.root).build()
