import pytest

from rocdl_build.plan.pass_text import nested, parse_passes, pass_text


def test_neighbours_share_one_nest():
    passes = [((), "a"), (("gpu.module",), "b"), (("gpu.module", "gpu.func"), "c"), (("gpu.module",), "d"), ((), "e")]
    assert nested(passes) == "builtin.module(a,gpu.module(b,gpu.func(c),d),e)"


@pytest.mark.parametrize("text", ["a b", "x,cse", 'say "hi"', "it's", "{a} b=c", "$(true) ${chip}", "ü)("])
def test_option_text_stays_one_value(text):
    from flydsl._mlir import ir, passmanager

    with ir.Context():
        printed = str(passmanager.PassManager.parse(f"any({pass_text('gpu-module-to-binary', {'opts': text})})"))
    assert printed.count("gpu-module-to-binary") == 1 and text in printed
    assert parse_passes(pass_text("p", {"opts": text}))[0].options == {"opts": text}
