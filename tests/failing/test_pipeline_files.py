"""Each way of getting a pipeline file wrong, with its message."""

import pytest
from support import scale

import rocdl_build

NEW = '[pass.x]\nafter = "outline"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            NEW + 'run = "cse"\nbefore = "sink-constants"',
            "2:2: error: pass.x: the steps form a cycle: x -> sink-constants -> gather-kernels -> outline -> x",
        ),
        (
            '[pass.x]\nrun = "cse"\nafter = "outlin"',
            "4:1: error: pass.x.after: unknown step 'outlin'; did you mean 'outline'?",
        ),
        (
            NEW + 'run = "canonicalise"',
            "4:1: error: pass.x.run: unknown pass 'canonicalise'; did you mean 'canonicalize'?",
        ),
        (
            NEW + 'run = "canonicalize"\nwith.top-dwn = true',
            "5:1: error: pass.x.with.top-dwn: canonicalize: unknown pass option 'top-dwn'; did you mean 'top-down'?",
        ),
        (NEW + 'run = "canonicalize"\nwith.max-iterations = "many"', "canonicalize does not take max-iterations=many"),
        (
            NEW + 'run = "convert-gpu-to-rocdl"',
            "pass.x.on: convert-gpu-to-rocdl cannot run on builtin.module, only on gpu.module",
        ),
        (
            NEW + 'run = "affine-loop-unroll"\non = "gpu.module"',
            "5:1: error: pass.x.on: affine-loop-unroll cannot run on gpu.module",
        ),
        (NEW + 'run = "cse"\non = "gpu.modul"', "unknown anchor 'gpu.modul'; did you mean 'gpu.module'?"),
        (
            NEW + 'run = "cse"\nbefor = "binary"',
            "5:1: error: pass.x.befor: unknown key 'befor'; did you mean 'before'?",
        ),
        (NEW + 'run = "cse"\nwhen.family = "cnda"', "unknown family 'cnda'; did you mean 'cdna'?"),
        (NEW + 'run = "cse"\nwhen.famly = "cdna"', "unknown option or chip fact 'famly'; did you mean 'family'?"),
        (NEW + 'run = "canonicalize"\nwith.top-down = "${opt-levl}"', "did you mean 'opt-level'?"),
        (NEW + 'run = "cse,canonicalize"', "is not the name of one pass"),
        (NEW + 'patterns = "vector.lower_scn"', "did you mean 'vector.lower_scan'?"),
        (NEW + 'rewrite = "clmp"', "unknown rewrite 'clmp'; did you mean 'clamp'?"),
        (NEW + 'rewrite = "bad.py"', "pass.x.rewrite: SyntaxError"),
        (NEW + 'transform = "bad.py"', "pass.x.transform: bad.py:1:1:"),
        (NEW + 'transform = "gone.mlir"', "there is no file gone.mlir"),
        (NEW + 'run = "cse"\nrewrite = "clamp"', "exactly one of run, patterns, transform, rewrite"),
        ('[pass.x]\nrun = "cse"', "needs `after` or `before`"),
        ("[pass.outlin]\ndrop = true", "did you mean 'outline'?"),
        ("[pass.binary]\ndrop = true", "runs gpu-module-to-binary once, not 0 times"),
        ('[pass.binary]\nwith.toolkit = "/opt/rocm"', "use the project's [toolchain] table"),
        ('[option.n]\nhelp = "no default"', "an option needs a default"),
        (
            NEW + 'run = "cse"\nneeds = "gpu.lunch"',
            "5:1: error: pass.x.needs: unknown op 'gpu.lunch'; did you mean 'gpu.launch'?",
        ),
        (NEW + 'run = "cse"\nneeds = ["math.*", "vectr.*"]', "pass.x.needs: unknown op 'vectr.*'"),
        (NEW + 'run = "cse"\nneeds = "vector.tranfer_*"', "unknown op 'vector.tranfer_*'"),
        (
            '[pass.clamp]\nwith.med4 = ["f32"]',
            "3:1: error: pass.clamp.with.med4: clamp: unknown option 'med4'; did you mean 'med3'?",
        ),
        (
            '[pass.static-buffers]\nwith.alignment = "wide"',
            "pass.static-buffers.with.alignment: static-buffers does not take",
        ),
        (NEW + 'rewrite = "reductions"', "reductions needs the option 'wave-size'"),
        (
            '[pass.x]\nrun = "cse"\nafter = "vectors"',
            "4:1: error: pass.x.after: 'vectors' is a group; write 'group:vectors'",
        ),
        ('[pass.x]\nrun = "cse"\nafter = "group:vector"', "unknown group 'vector'; did you mean 'vectors'?"),
        ('[pass.x]\nrun = "cse"\ngroup = "vector"', "pass.x.group: unknown group 'vector'; did you mean 'vectors'?"),
        (
            '[group.vector]\nafter = "outline"',
            "no step is in this group; unknown group 'vector'; did you mean 'vectors'?",
        ),
        (
            '[group.g]\n[pass.x]\nrun = "cse"\ngroup = "g"',
            "a group added to another pipeline needs `after` or `before`",
        ),
        (
            '[group.loops]\nafter = "group:vectors"',
            "2:2: error: group.loops: the steps form a cycle: group:loops -> group:vectors",
        ),
        ('[pass.inline]\nafter = "simplify"', "`move = true` frees a step of the constraints that it inherits"),
        ('[pass.inline]\ngroup = "loops"', "add `move = true`"),
        ("[pass.inline]\nmove = true", "say where to"),
        ('[pass.inlin]\nmove = true\nafter = "outline"', "did you mean 'inline'?"),
        ('include = "gone.toml"', "2:1: error: include: there is no pipeline file gone.toml"),
        ('include = "p.toml"', "the files include each other: p.toml -> p.toml"),
        ("version = 2", "2:1: error: version: this release reads format version 1, not 2"),
        ("[pass.x", "2:8: error: invalid TOML"),
    ],
)
def test_mistakes_name_the_file_and_the_key(space, text, message):
    space.write("bad.py", "def (")
    space.extending(text)
    with pytest.raises(rocdl_build.ConfigError) as caught:
        rocdl_build.load_project().plan()
    assert str(caught.value).startswith("p.toml:") and message in str(caught.value)


def test_extends_chains_that_loop_or_run_too_deep(space):
    for number in range(40):
        space.write(f"{number}.toml", f'extends = "{number + 1}.toml"')
    assert "over the limit of 32 files" in space.compile(scale(), "gfx942", "--pipeline", "0.toml", status=2).err
    space.write("2.toml", 'extends = "1.toml"')
    assert "1.toml -> 2.toml -> 1.toml" in space.compile(scale(), "gfx942", "--pipeline", "0.toml", status=2).err


def test_an_included_file_cannot_extend(space):
    space.write("part.toml", 'extends = "upstream"')
    error = space.extending('include = "part.toml"').build(status=2).err
    assert error.startswith("part.toml:1:1: error: extends: an included file cannot extend; put this in p.toml")
