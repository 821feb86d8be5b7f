"""Each way of getting a project file wrong, with its message."""

import pytest
from support import scale

import rocdl_build

ELSEWHERE = "cannot be set here; it is a key of [kernel.NAME], for all of that kernel's chips"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[kernel.k.chip.gfx942]\nchips = "cdna"', f"5:1: error: kernel.k.chip.gfx942.chips: 'chips' {ELSEWHERE}"),
        ('[chip.cdna]\npipeline = "upstream"', "chip.cdna.pipeline: 'pipeline' cannot be set here"),
        ('[kernel.k]\npiepline = "upstream"', "did you mean 'pipeline'?"),
        ("[kernel.kk]\nopt-level = 1", "4:2: error: kernel.kk: unknown kernel 'kk'; did you mean 'k'?"),
        ('[kernel.k]\nlink = "gone.bc"', "5:1: error: kernel.k.link: there is no file gone.bc"),
        ('[cache]\nremote = "simplecache::s3://me:secret@bucket/x"', "simplecache::s3://bucket/x is a chained URL"),
        ('[cache]\nremote = "s3://bucket/x?key=secret"', "s3://bucket/x has a query"),
    ],
)
def test_mistakes(space, text, message):
    space.project(more=text, k=scale())
    with pytest.raises(rocdl_build.ConfigError) as caught:
        rocdl_build.load_project().plan()
    assert message in str(caught.value) and "secret" not in str(caught.value)
