"""Linked code that does not fit is refused under its own name, and the device libraries get their constants."""

import re
import subprocess

import pytest
from support import case, disassembly, kernel, tool

CALLER = kernel(
    "%data: memref<64xf32>",
    """%x = memref.load %data[%t] : memref<64xf32>
    %y = func.call @helper(%x) : (f32) -> f32
    memref.store %y, %data[%t] : memref<64xf32>""",
    beside="func.func private @helper(f32) -> f32",
)
TRIPLE = "%y = fmul float %x, 3.0"
NEEDS_MFMA = '"target-features"="+mai-insts"'
# LLVM deletes a function with this feature from the code of a chip that lacks it, and says nothing.
NEEDS_DOT = '"target-features"="+dot1-insts"'
MFMA = """%v = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %x, float %x, <4 x float> zeroinitializer,
i32 0, i32 0, i32 0)
%y = extractelement <4 x float> %v, i32 0"""


def helper(attributes="", body=TRIPLE, head="", name="helper"):
    return f"{head}\ndefine float @{name}(float %x) {attributes} {{\n{body}\nret float %y\n}}\n"


def calling(name, **more):
    return helper(body=f"%y = call float @{name}(float %x)", **more)


def linked(space, libraries, chips, status=0, more=""):
    """Builds the caller once for each list of files. Gives the errors by file and target."""
    for name, files in libraries.items():
        paths = [f"lib/{name}{number or ''}.{'ll' if isinstance(f, str) else 'bc'}" for number, f in enumerate(files)]
        for path, content in zip(paths, files, strict=True):
            space.write(path, content)
        more += f"\n[kernel.{name}]\nlink = {paths}\n"
    done = space.project(chips, more, **dict.fromkeys(libraries, CALLER)).build("-j", "1", status=status)
    return {item["file"]: item["message"] for item in done.json["diagnostics"] if item["severity"] == "error"}


def bitcode(text):
    return subprocess.run([tool("llvm-as-22")], input=text.encode(), capture_output=True, check=True).stdout


def test_code_that_fits_is_in_the_kernel(space):
    unused = helper('"target-features"="+gfx11-insts" "target-cpu"="gfx1100"', name="unused")
    libraries = {
        "plain": [helper()],
        "marked": [
            bitcode(helper('"target-cpu"="gfx942" "target-features"="+gfx9-insts,+mai-insts,+wavefrontsize64"'))
        ],
        "tuned": [helper('"target-features"="+unaligned-access-mode,+dot1-insts,-gfx11-insts"')],
        "generic": [helper('"target-cpu"="gfx9-4-generic"', head='target triple = "amdgcn-amd-amdhsa"')],
        "attributes": [helper().replace("float @helper(float", "noundef float @helper(float noundef")],
        "unused": [helper() + unused],
        "chain": [calling("inner", head="declare float @inner(float)"), helper(name="inner")],
        "library": [
            helper(
                body="%e = call float @__ocml_exp_f32(float %x)\n%y = fmul float %e, 3.0",
                head="declare float @__ocml_exp_f32(float)",
            )
        ],
    }
    assert not linked(space, libraries, ["gfx942"])
    for name in libraries:
        assert re.search(r"v_mul_f32\S* v\d+, 0x40400000", disassembly(space.hsaco("gfx942", name))), name


@pytest.mark.parametrize("level", [0, 3])
def test_code_that_does_not_fit_is_refused_under_its_name(space, level):
    cases = {
        "result": (
            [helper().replace("define float", "define i32").replace("ret float %y", "ret i32 0")],
            "one signature",
        ),
        "arguments": ([helper().replace("float %x)", "float %x, i32 %n)")], "`float (float, i32)`, and the source"),
        "variable": (["@helper = addrspace(1) global float 1.0"], "one signature"),
        "chip": ([bitcode(helper('"target-cpu"="gfx942"'))], "'helper' is compiled for gfx942"),
        "wave": ([helper('"target-features"="+wavefrontsize64"')], "'helper' is compiled for wave64"),
        "host": ([bitcode(helper(head='target triple = "x86_64-unknown-linux-gnu"'))], "compiled for x86_64"),
        "feature": ([helper(NEEDS_DOT)], "'helper' needs the feature dot1-insts, which this chip lacks"),
        "instruction": ([helper(NEEDS_MFMA, MFMA)], "'helper' needs the feature mai-insts"),
        "newer": ([helper('"target-features"="+gfx10-insts,+gfx12-insts"')], "needs the feature gfx12-insts, which"),
        "deep": ([calling("inner") + helper(NEEDS_DOT, name="inner")], "'inner' needs the feature dot1-insts"),
        "unmarked": ([helper(body=MFMA)], "'helper' needs something that this chip lacks"),
        "broken": (["define float @helper("], "LLVM cannot link this file"),
    }
    libraries = {name: files for name, (files, _) in cases.items()}
    libraries["second"] = [calling("inner", head="declare float @inner(float)"), helper(NEEDS_DOT, name="inner")]
    expected = {f"lib/{name}": message for name, (_, message) in cases.items()} | {"lib/second1": "dot1-insts"}
    errors = linked(space, libraries, ["gfx1100"], status=1, more=f"[options]\nopt-level = {level}")
    errors = {file.partition(".")[0]: message for file, message in errors.items()}
    assert errors.keys() == expected.keys(), errors
    assert all(expected[file] in message for file, message in errors.items()), errors
    assert not list(space.out.rglob("*.hsaco"))


def test_only_the_chip_that_lacks_a_feature_fails(space):
    errors = linked(space, {"k": [helper(NEEDS_MFMA, MFMA)]}, ["gfx942", "gfx1100"], status=1)
    assert list(errors) == ["lib/k.ll"] and not space.hsaco("gfx1100").exists()
    assert "v_mfma" in disassembly(space.hsaco("gfx942"))


def test_the_sources_own_functions_are_checked_too(space):
    marked = 'llvm.func @helper(%x: f32) -> f32 attributes {target_features = #llvm.target_features<["+dot1-insts"]>}'
    feature = CALLER.replace("func.call", "llvm.call")
    feature = feature.replace(
        "func.func private @helper(f32) -> f32", marked + " { %y = llvm.fmul %x, %x : f32 llvm.return %y : f32 }"
    )
    space.project(["gfx1100"], feature=feature, signature=CALLER.replace("helper", "__ocml_exp_f64"))
    error = space.build("-j", "1", status=1).err
    assert "feature.mlir:9:1: error: 'helper' needs the feature dot1-insts" in error
    assert re.search(r"signature.mlir:5:10: error: .* the device library defines it as `double \(double\)`", error)


def test_the_device_library_knows_the_wave_size(space):
    space.compile(case("ockl-wave"), "gfx942,gfx1100", "--emit", "llvm-ir")
    for chip, log2 in [("gfx942", 6), ("gfx1100", 5)]:
        assert re.search(rf"@__oclc_wavefrontsize_log2 = .* i32 {log2}", (space.out / f"k/{chip}/k.ll").read_text())
        assert "s_barrier" in disassembly(space.hsaco(chip, module="k"))


def test_without_library_wave_size(space):
    error = space.without(["library-wave-size"], "gfx942", case("ockl-wave")).build(status=1).err
    assert "__oclc_wavefrontsize_log2" in error
