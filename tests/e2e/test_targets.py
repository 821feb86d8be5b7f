"""Chips, target IDs, matrices and budgets."""

import re
import subprocess

import pytest
from support import case, kernel, readelf, scale, tool

import rocdl_build
from rocdl_build.spec.chips import chip_table


def test_every_chip_builds_and_is_what_the_table_says(space):
    body = "%x = memref.load %data[%t] : memref<64xf32>\n%s = gpu.all_reduce add %x {} : (f32) -> f32\n"
    source = kernel(
        "%data: memref<64xf32>", body + "%y = math.tanh %s : f32\nmemref.store %y, %data[%t] : memref<64xf32>"
    )
    space.compile(source, ",".join(chip_table()), "-j", "2")
    for name, chip in chip_table().items():
        header = readelf(space.hsaco(name))
        flags = int(re.search(r"Flags: +(0x\w+)", header)[1], 16)
        assert re.search(rf"amdhsa.target: +\S+-{name}\n", header)
        assert re.search(rf"wavefront_size: +{chip.wave_sizes[0]}\n", header)
        # LLVM marks a switch "any" exactly where the chip has it.
        assert (flags & 0xFF, bool(flags & 0x300), bool(flags & 0xC00)) == (
            chip.mach,
            "xnack" in chip.switches,
            "sramecc" in chip.switches,
        )


def test_the_lds_sizes_are_llvms_own_limits(space):
    source = case("workgroup-alloc").replace("memref<64xf32, #", "memref<100000xf32, #")
    result = space.compile(source, ",".join(chip_table()), "--json", "-j", "2", status=1).json
    limits = {
        name: re.search(r"limit \((\d+)\)", item["message"])[1]
        for item in result["diagnostics"]
        for name in item["targets"]
    }
    assert limits == {name: str(chip.lds_bytes) for name, chip in chip_table().items()}


def test_target_ids_reach_the_elf_flags(space):
    space.compile(scale(), "gfx90a:xnack-,gfx90a:xnack+,gfx942:xnack+:sramecc+", "--pipeline", "upstream")
    assert "gfx90a, xnack-, sramecc\n" in readelf(space.hsaco("gfx90a-xnack-"))
    assert "gfx90a, xnack+, sramecc\n" in readelf(space.hsaco("gfx90a-xnack+"))
    assert "gfx942, xnack+, sramecc+\n" in readelf(space.hsaco("gfx942-sramecc+-xnack+"))


@pytest.mark.parametrize(
    ("chips", "setting", "message"),
    [
        ("gfx942", "wave-size=32", "gfx942 cannot run wave32"),
        ("gfx1250", "wave-size=64", "gfx1250 cannot run wave64"),
        ("gfx1100", "wave-size=48", "wave-size is one of 32, 64"),
        ("gfx1100:xnack+", "abi=600", "gfx1100 has no xnack setting"),
        ("gfx90a:xnack", "abi=600", "did you mean 'xnack"),
        ("gfx11-generic", "abi=500", "needs code object version 6"),
        ("gfx9422", "abi=600", "unknown chip 'gfx9422'; did you mean 'gfx942'?"),
        ("gfx90a,gfx90a:xnack+", "abi=600", "a bundle cannot hold both gfx90a and gfx90a:xnack+"),
        ("cdna,!gfx9*", "abi=600", "selects no chip"),
        ("gfx942", "opt-level=9", "opt-level is one of 0, 1, 2, 3"),
        ("gfx942", "optlevel=1", "did you mean 'opt-level'?"),
    ],
)
def test_impossible_requests_are_refused_before_anything_compiles(space, chips, setting, message):
    assert message in space.compile(scale(), chips, "--set", setting, status=2).err
    assert not space.out.exists()


def test_wave_size_sets_the_code_and_the_libraries_together(space):
    for setting in ("wave-size=64", "wave64=true", "features=+wavefrontsize64"):
        space.compile(scale(), "gfx1100", "--set", setting)
        assert re.search(r"wavefront_size: +64", readelf(space.hsaco("gfx1100")))
        assert "no_wave64" not in (space.out / "k/gfx1100/02-device.mlir").read_text()
    space.compile(scale(), "gfx1100")
    assert "no_wave64" in (space.out / "k/gfx1100/02-device.mlir").read_text()


PRECEDENCE = """
[options]
rocdl-cmd-options = "project"
[chip.gfx942]
rocdl-cmd-options = "chip"
[chip.cdna]
rocdl-cmd-options = "family"
[kernel.own]
rocdl-cmd-options = "kernel"
chips = "!gfx90a"
[kernel.own.chip.rdna]
rocdl-cmd-options = "kernel and chip"
[kernel.varied]
chips = "gfx942"
options = { rocdl-cmd-options = "kernel" }
matrix = { rocdl-cmd-options = ["a", "b/c"], opt_level = [1] }
"""


def test_precedence(space):
    space.project(["gfx90a", "gfx942", "gfx1100"], PRECEDENCE, plain=scale(), own=scale(), varied=scale())

    def chosen(*arguments):
        plans = space.run("plan", "--json", *arguments).json["plans"]
        return {f"{plan['kernel']} {plan['target']}": plan["options"]["rocdl-cmd-options"] for plan in plans}

    assert chosen() == {
        "plain gfx90a": "family",
        "plain gfx942": "chip",
        "plain gfx1100": "project",
        "own gfx942": "kernel",
        "own gfx1100": "kernel and chip",
        "varied.opt-level-1.rocdl-cmd-options-a gfx942": "a",
        "varied.opt-level-1.rocdl-cmd-options-b_c gfx942": "b/c",
    }
    assert set(chosen("--set", "rocdl-cmd-options=flag").values()) == {"flag"}


def test_two_sources_with_one_stem(space):
    space.write("more/k.mlir", scale("3.0"))
    space.project(k=scale()).write("rocdl-build.toml", head := '[build]\nsources = "**/*.mlir"\nchips = "gfx942"\n')
    assert "kernels/k.mlir and more/k.mlir would share the folder 'k'" in space.build(status=2).err
    space.write("rocdl-build.toml", head + '[kernel.triple]\nsource = "more/k.mlir"')
    space.build()
    space.build()  # the glob now passes over the build folder too
    assert space.hsaco("gfx942").read_bytes() != space.hsaco("gfx942", "triple").read_bytes()


def test_linked_bitcode_is_an_input(space):
    def build(factor):
        text = f"define float @helper(float %x) {{\n%y = fmul float %x, {factor}\nret float %y\n}}"
        subprocess.run([tool("llvm-as-22"), "-o", "my lib.bc"], input=text.encode(), check=True)
        assert space.build().runs == 1
        return space.hsaco("gfx942").read_bytes()

    space.project(["gfx942"], '[kernel.k]\nlink = ["my lib.bc"]', k=case("undefined-call"))
    assert build("3.0") != build("5.0")


def test_budgets(space):
    space.project(["gfx90a", "gfx942"], "[budget]\nlds = 256\nvgprs = 32", k=case("workgroup-alloc")).build()
    space.project(["gfx90a", "gfx942"], "[budget]\nlds = 256\n[kernel.k.chip.gfx942.budget]\nlds = 255")
    run = space.build(status=1)
    assert "k.mlir:5:5: error: kernel 'main' has 256 bytes of LDS; the budget is 255 [gfx942;" in run.err
    assert run.runs == 0 and space.hsaco("gfx90a").exists() and not space.hsaco("gfx942").exists()


def test_spills_warn_unless_a_budget_speaks(space):
    wide = "vector<256xf32>"
    body = f"%x = vector.load %data[%t] : memref<?xf32>, {wide}\ngpu.barrier\n%c = arith.constant 9 : index\nvector.store %x, %data[%c] : memref<?xf32>, {wide}"
    space.project(["gfx900"], k=kernel("%data: memref<?xf32>", body))
    spills = int(re.search(r"warning: kernel 'main' spills (\d+) registers", space.build().err)[1])
    assert re.search(rf"vgpr_spill_count: +{spills}\n", readelf(space.hsaco("gfx900")))
    assert "warning" not in space.project(["gfx900"], f"[budget]\nspills = {spills}").build().err
    assert "bytes of scratch; the budget is 0" in space.project(["gfx900"], "[budget]\nscratch = 0").build(status=1).err


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("chps = 1", "4:1: error: build.chps: unknown key 'chps'; did you mean 'chips'?"),
        ("timeout = -1", "4:1: error: build.timeout: expected float > 0.0"),
        ("[kernel.kk]", "4:2: error: kernel.kk: unknown kernel 'kk'; did you mean 'k'?"),
        (
            "[kernel.k]\npipline = 'x'",
            "5:1: error: kernel.k.pipline: unknown option 'pipline'; did you mean 'pipeline'?",
        ),
        ("[chip.gfx94]\nabi = 500", "4:2: error: chip.gfx94: unknown chip"),
        (
            "[chip.gfx942]\nopt-level = 'high'",
            "5:1: error: chip.gfx942.opt-level: opt-level is of type int, got 'high'",
        ),
        ("[options]\nopt-level = 1\nopt_level = 2", "given twice"),
        ("[kernel.k.matrix]\nfeatures = " + str(list(range(2000))), "2000 variants is over the limit of 1024"),
        ("[kernel.k.matrix]\nopt-level = [1, 1]", "two kernels would be named 'k.opt-level-1'"),
        ("[kernel.k]\nlink = 'gone.bc'", "there is no file gone.bc"),
        ("[toolchain]\nlinker = 'gone'", "5:1: error: toolchain.linker: gone is not a program"),
        ("pipeline = 'upstrem'", "did you mean 'upstream'?"),
        ("x = " + "[" * 5000, "invalid TOML"),
    ],
    ids=range(13),
)
def test_mistakes_in_the_project_file(space, more, message):
    space.project(more=more, k=scale())
    with pytest.raises(rocdl_build.ConfigError) as caught:
        rocdl_build.load_project().plan()
    assert str(caught.value).startswith("rocdl-build.toml:") and message in str(caught.value)


def test_a_glob_that_matches_nothing(space):
    assert (
        "rocdl-build.toml:2:1: error: build.sources: 'kernels/*.mlir' matches no file"
        in space.project().build(status=2).err
    )
