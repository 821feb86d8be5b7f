import pytest

from rocdl_build.plan.command_text import read_passes
from rocdl_build.plan.pass_text import parse_passes

PLAIN = "builtin.module(cse,gpu.module(lower{a=1 b=x,y}),inline{c=2})"
NESTED = "gpu.module(lower{a=1 b=x,y})"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        f"'{PLAIN}'",
        f"--pass-pipeline={PLAIN}",
        f'-pass-pipeline \\\n "{PLAIN}"',
        f"-cse -pass-pipeline='{NESTED}' --inline=c=2",
        f'/bin/mlir-opt-22 in.mlir --cse -p "{NESTED}" -inline="c=2" -o -out.mlir 2>&1',
        f"// RUN: my-opt %s -cse \\\n// RUN: | mlir-opt --pass-pipeline='{NESTED}' > %t && mlir-opt %t -inline=c=2\nx",
        "// RUN: mlir-opt %s -pass-pipeline='builtin.module(cse, \\\n// RUN: " + NESTED + ",inline{c=2})'",
        f"// DEFINE: %{{c}} = 1\n// DEFINE: %{{go}} = mlir-opt -cse -p '{NESTED}' \\\n// DEFINE: -inline=c=%{{c}}\n"
        "// REDEFINE: %{c} = 2\n// RUN: %{go}",
    ],
    ids=range(9),
)
def test_every_form_gives_the_same_passes(text):
    assert read_passes(text) == (parse_passes(PLAIN), [])


def test_what_is_left_out_is_named():
    lines = (
        "// RUN: mlir-opt %s -split-input-file -cse | sed s/a/b/ | FileCheck %s --check-prefix=A\n// RUN: mlir-opt -x"
    )
    assert read_passes(lines) == (
        parse_passes("cse"),
        [
            "left out -split-input-file, which is no pass",
            "left out the command sed",
            "left out the command FileCheck",
            "took the first of 2 RUN commands that have passes; give another by itself",
        ],
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("-cse -lower='a=1", "never closed"),
        ("-cse -lower=a=1 b=2", "'b=2' belongs"),
        ("-cse inline", "'inline' belongs"),
    ],
)
def test_no_word_is_lost_in_silence(text, cause):
    with pytest.raises(ValueError, match=cause):
        read_passes(text)
