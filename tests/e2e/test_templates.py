"""Parameters, templates, and kernels whose sources differ by chip."""

import re

import numpy as np
import pytest
from support import kernel, output_of, tree

import rocdl_build

FILL = kernel(
    "%out: memref<${tile * 2}x${type}>",
    """%sum0 = arith.constant ${start} : ${type}
//$ for step in range(2)
%add${step} = arith.constant ${tile if step else wave_size * per_lane} : ${type}
%sum${step + 1} = arith.addi %sum${step}, %add${step} : ${type}
//$ endfor
memref.store %sum2, %out[%t] : memref<${tile * 2}x${type}>""",
)
DEFAULTS = '[params]\ntile = 2\ntype = "i32"\nstart = 0\nper_lane = 0\n'
CHIPS = ("gfx90a", "gfx942", "gfx1100")


def project(space, more, template=FILL, chips=CHIPS):
    space.write("kernels/k.mlir.in", template)
    space.write("dodo.py", "from rocdl_build.dodo import *\n")
    space.write("rocdl-build.toml", f'[build]\nsources = ["kernels/*"]\nchips = {list(chips)}\n{more}')
    return space


def filled(space, name, chip):
    kernels = rocdl_build.load_kernels(space.out, name, chip=chip)
    out = np.zeros(2 * kernels.params["tile"], {"i32": np.int32, "i16": np.int16}[kernels.params["type"]])
    kernels.launch("main", out, block=1)
    return out[0]


def test_each_level_overrides_the_one_before(space):
    more = f"""{DEFAULTS}
    [chip.cdna]
    params = {{ start = 100, type = "i16" }}
    [kernel."k*"]
    params = {{ per_lane = 10 }}
    [kernel.k]
    params = {{ tile = 3 }}
    matrix = {{ tile = [4, 8] }}
    [kernel.k.chip.gfx942]
    params = {{ start = 200, tile = 5 }}"""
    project(space, more).build()
    assert [filled(space, "k.tile-4", chip) for chip in CHIPS] == [744, 844, 324]
    assert filled(space, "k.tile-8", "gfx1100") == 328
    space.build("--set", "start=1", "--set", "per-lane=0", "--kernel", "*.tile-8")
    assert [filled(space, "k.tile-8", chip) for chip in CHIPS] == [9, 9, 9]
    record = space.manifest()["kernels"]["k.tile-8"]["targets"]["gfx942"]
    assert record["params"] == {"per_lane": 0, "start": 1, "tile": 8, "type": "i16"}


def test_targets_with_the_same_text_share_their_stages(space, tmp_path):
    def prepared():
        return sorted(name.removesuffix("01-prepare.mlir") for name in tree(space.out) if "01-prepare" in name)

    project(space, DEFAULTS).build()
    assert prepared() == ["k/"]
    project(space, DEFAULTS.replace("per_lane = 0", "per_lane = 1"))
    assert "source:k/gfx90a" in space.run("explain").out
    space.doit()
    assert prepared() == ["k/gfx1100/", "k/gfx90a/"]
    assert [filled(space, "k", chip) for chip in CHIPS] == [66, 66, 34]
    assert tree(space.out) == space.clean_build(tmp_path / "clean")
    project(space, DEFAULTS.replace("per_lane = 0", "per_lane = 1\nunused = 1"), "// A comment.\n" + FILL)
    assert space.build().runs == 0
    project(space, DEFAULTS.replace("per_lane = 0", "per_lane = 2"))
    assert "per-lane 1 → 2" in space.run("explain").out


def test_a_matrix_excludes_mixes_and_chips(space):
    matrix = """tile = [1, 2]
    type = ["i16", "i32"]
    exclude = [{ tile = 1, type = "i16" }, { tile = 2, chip = "rdna" }, { type = "i32", tile = 2, chip = ["gfx90a"] }]"""
    project(space, f"[kernel.k]\nparams = {{ start = 0, per_lane = 0 }}\n[kernel.k.matrix]\n{matrix}")
    plans = space.run("plan", "--json").json["plans"]
    assert [f"{plan['kernel']} {plan['target']}" for plan in plans] == [
        *(f"k.tile-1.type-i32 {chip}" for chip in CHIPS),
        "k.tile-2.type-i16 gfx90a",
        "k.tile-2.type-i16 gfx942",
        "k.tile-2.type-i32 gfx942",
    ]


def test_messages_have_the_templates_line_and_the_variant(space):
    body = """//$ if fault == "never"
    // Lines that are left out.
    //$ endif
    //$ for n in range(3)
    %pad${n} = arith.constant ${n} : i32
    //$ endfor
    //$ if fault == "name"
    ${ tyle }
    //$ elif fault == "syntax"
    %x = arith.constant oops : i32
    //$ elif fault == "lowering"
    vector.print %pad${1 + 1} : i32
    //$ endif
    %far = arith.constant 9 : index
    memref.store %pad1, %out[%far] : memref<?xi32>"""
    matrix = '[kernel.k]\nparams.tile = 1\nmatrix.fault = ["name", "syntax", "lowering", "run"]'
    said = project(space, matrix, kernel("%out: memref<?xi32>", body), ["gfx942"]).build(status=1).err
    assert re.search(r"k.mlir.in:11: error: unknown .* 'tyle'; did you mean 'tile'\? \[k.fault-name\]", said)
    assert re.search(r"k.mlir.in:13:\d+: error: .* \[k.fault-syntax\]", said)
    assert re.search(r"k.mlir.in:15:5: error: vector.print works only on the host.* \[k.fault-lowering; ", said)
    with pytest.raises(rocdl_build.KernelFault, match=r"kernels/k.mlir.in:18:5: error"):
        rocdl_build.load_kernels(space.out, "k.fault-run").launch("main", np.zeros(1, np.int32), block=1)


def test_check_lines_come_from_the_result(space):
    main = """func.func @main() {
    //$ for n in range(count)
    %c${n} = arith.constant ${n * n} : i32
    vector.print %c${n} : i32
    // CHECK: {{^}}${n}{{$}}
    //$ endfor
    return
    }
    gpu.module @idle { gpu.func @idle() kernel { gpu.return } }"""
    project(space, "[kernel.k]\nmatrix.count = [2, 3]\n[test.k]", main, ["gfx942"])
    said = space.run("test", status=1).err
    assert re.findall(r"k.mlir.in:(\d+): error: test k of (\S+):", said) == [("5", "k.count-3")]


def constant(number, module="kernels"):
    body = f"%x = func.call @base() : () -> i32\n%k = arith.constant {number} : i32\n%y = arith.addi %x, %k : i32"
    store = "memref.store %y, %out[%t] : memref<1xi32>"
    return kernel("%out: memref<1xi32>", f"{body}\n{store}", beside="func.func private @base() -> i32", module=module)


def test_one_kernel_has_a_source_a_library_and_a_pipeline_for_each_chip(space):
    for name, number in ("cdna", 10), ("rdna", 20):
        space.write(
            f"lib/{name}.mlir", f"func.func @base() -> i32 {{ %x = arith.constant {number} : i32 return %x : i32 }}"
        )
    space.write("p.toml", 'extends = "rocdl"\n[pass.more]\nrun = "cse"\nafter = "outline"')
    more = """[kernel.k]
    link = "lib/cdna.mlir"
    output = { header = true }
    [kernel.k.chip.rdna]
    source = "kernels/k_rdna.mlir"
    link = "lib/rdna.mlir"
    pipeline = "p.toml"
    """
    space.project(CHIPS, more, k=constant(1), k_rdna=constant(2)).build()
    for chip, right in zip(CHIPS, (11, 11, 22), strict=True):
        rocdl_build.load_kernels(space.out, "k", chip=chip).launch("main", out := np.zeros(1, np.int32), block=1)
        assert out.item() == right
    assert sorted(path.name for path in space.out.glob("*/kernels.*")) == ["kernels.h", "kernels.hipfb"]
    listing = output_of("clang-offload-bundler-22", "--list", "--type=o", f"--input={space.out}/k/kernels.hipfb")
    assert sorted(re.findall(r"gfx\w+", listing)) == sorted(CHIPS)
    made_from = space.manifest()["kernels"]["k"]["sources"]["gfx1100"]
    assert [made_from[key]["name"] for key in ("source", "pipeline")] == ["kernels/k_rdna.mlir", "p"]
    space.write("kernels/k_rdna.mlir", constant(2, "other"))
    assert "give them the same names for one bundle" in space.build(status=1).err


def test_compile_takes_a_template_and_leaves_nothing_of_other_values(space):
    space.write("k.mlir.in", FILL)
    settings = [word for each in ("tile=3", "type=i32", "start=0") for word in ("--set", each)]
    for chips, per_lane, right in ("gfx942,gfx1100", 1, 67), ("gfx942", 0, 3):
        space.run("compile", "k.mlir.in", "--chip", chips, "-o", "build", *settings, "--set", f"per_lane={per_lane}")
        assert filled(space, "k", "gfx942") == right
    assert not (space.out / "k/gfx1100").exists() and not (space.out / "k/gfx942/source.mlir").exists()


def test_a_transform_script_takes_parameters(space):
    script = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %kernel = transform.structured.match ops{["gpu.func"]} in %root : (!transform.any_op) -> !transform.any_op
        %waves = transform.param.constant ${waves * wave_size} : i32 -> !transform.any_param
        transform.annotate %kernel "mark" = %waves : !transform.any_op, !transform.any_param
        transform.yield
      }
    }"""
    space.write("mark.mlir.in", script)
    space.extending('[pass.mark]\ntransform = "mark.mlir.in"\nafter = "share"', more="[kernel.k]\nmatrix.waves = [2]")
    space.build()
    marks = [(space.out / f"k.waves-2/{chip}/02-prepare.mlir").read_text() for chip in ("gfx942", "gfx1100")]
    assert [re.findall(r"mark = (\d+)", text) for text in marks] == [["128"], ["64"]]


def test_a_setting_that_does_not_act_says_so(space):
    project(space, f"{DEFAULTS}[kernel.k]\nmatrix.tile = [1, 2]\nchip.rdna.params.tyle = 4", chips=["gfx1100"])
    said = space.build("--until", "input", "--set", "tile=3").err
    assert re.search(r"toml:10:1: warning: kernel.k.matrix.tile: the command line gives every variant one value", said)
    assert re.search(r"toml:11:1: warning: kernel.k.chip.rdna.params.tyle: no template, .* reads", said)
    assert said.count("warning:") == 2


def test_one_header_needs_one_type_for_each_scalar(space):
    source = kernel("%x: ${type}", "")
    more = '[kernel.k]\noutput.header = true\nparams.type = "f32"\nchip.rdna.params.type = "i32"'
    assert "no one header fits them" in project(space, more, source, CHIPS[1:]).build(status=1).err


def test_a_glob_table_gives_its_source_to_the_tables_that_it_matches(space):
    tables = '[kernel."copy_*"]\nsource = "kernels/k.mlir.in"\n[kernel.copy_a]\nparams.start = 5\n[kernel.k]'
    project(space, DEFAULTS + tables, chips=["gfx942"]).build()
    assert {name: filled(space, name, "gfx942") for name in space.manifest()["kernels"]} == {"copy_a": 7, "k": 2}


MISTAKES = {
    "[params]\nlowest = -inf": "give its bits as a string",
    "[params]\nopt-level = 3": "params.opt-level: 'opt-level' is an option or a chip fact",
    "[params]\n2x = 3": "no digit first",
    "[kernel.k]\nparams.tile = 1\nmatrix.tyle = [1]": "unknown option 'tyle'; did you mean 'tile'?",
    "[kernel.k.matrix]\ntile = [1]\nexclude = [{ tile = 2 }]": "the matrix has no tile = 2",
    "[kernel.k.matrix]\ntile = [1]\nexclude = [{ tyle = 1 }]": "did you mean 'tile'?",
    "[kernel.k.matrix]\ntile = [1]\nexclude = [{ tile = 1 }]": "excludes every mix",
    '[kernel.other]\nsource = "kernels/k.mlir.in"\nlink = "kernels/k.mlir.in"': "a library cannot be a template",
    '[kernel."gemm_*"]': "unknown kernel 'gemm_*'",
    '[kernel.other.chip.rdna]\nsource = "kernels/k.mlir.in"': "kernel.other: has no source for gfx90a",
    '[chip.rdna]\nsource = "x"': "it is a key of [kernel.NAME] and [kernel.NAME.chip.NAME]",
}


@pytest.mark.parametrize("more", MISTAKES)
def test_mistakes_in_the_project_file(space, more):
    said = project(space, more).run("plan", status=2).err
    assert MISTAKES[more] in said and re.match(r"rocdl-build.toml:\d+", said)
