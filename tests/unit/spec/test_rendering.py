import pytest

from rocdl_build.errors import ConfigError
from rocdl_build.spec.rendering import render

VALUES = {"wave-size": 64, "small": 1e-5, "on": True, "shape": [2, 3], "text": "${wave_size}\n{{x}}"}


def test_values_are_spelt_as_mlir_reads_them():
    text = "${wave-size} ${wave_size - 1} ${small} ${on} [${shape}] ${shape | join('x')} ${max(shape)}"
    assert render(text, VALUES, "t").text == "64 63 1.0e-05 true [2, 3] 2x3 3"


def test_mlir_and_filecheck_text_stays_as_it_is():
    text = '// CHECK: %[[X:.*]] = {{.*}} [[$MAP]]{{$}}\n//%0 = foo {%a} {#b}\n//#map = 1\n{-# x #-} "v_mov $0, $1"\n\n'
    assert render(text, VALUES, "t").text == text
    assert render("$${0:x}", VALUES, "t").text == "${0:x}"


def test_a_value_stays_text_and_keeps_its_line():
    rendered = render("a\n//$ for n in shape\n  ${text}\n//$ endfor\nb", VALUES, "t")
    assert rendered.text == "a\n" + "  ${wave_size}\n{{x}}\n" * 2 + "b"
    assert [line for line, _ in rendered.lines] == [1, 3, 3, 3, 3, 5]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("${wave_sise}", "did you mean 'wave_size'"),
        ("//$ if missing\n//$ endif", "unknown parameter, option or chip fact 'missing'"),
        ("${1 // 0}", "by zero"),
        ("${'64' * 2}", "is a string"),
        ("${1 if shape == 'cdna' else 2}", "this is a list"),
        ("${1 +}", "unexpected"),
        ("${text.__class__}", "unsafe"),
        ("${range}", "has no spelling"),
        ("${shape | random}", "No filter named 'random'"),
        ("//$ include 'other'", "cannot include"),
    ],
)
def test_an_error_has_its_line(line, cause):
    with pytest.raises(ConfigError, match=f"^t:2: error: .*{cause}"):
        render(f"first\n{line}\n", VALUES, "t")
