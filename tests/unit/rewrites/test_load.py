import fnmatch

import pytest

from rocdl_build import rewrites
from rocdl_build.plan.order import order_steps
from rocdl_build.plan.stages import cut_stages
from rocdl_build.plan.variables import resolve_variables
from rocdl_build.spec import shipped
from rocdl_build.spec.chips import select_targets
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.pipeline_loader import load_pipeline


def test_options_are_typed():
    assert rewrites.load("clamp", {"med3": ["f16"]}).med3 == ("f16",)
    with pytest.raises(rewrites.BadOption, match="does not take med3 = 3"):
        rewrites.load("clamp", {"med3": 3})


def test_every_trigger_names_an_op():
    pipeline = load_pipeline(shipped.PIPELINES / "rocdl.toml")
    triggers = set()
    for target in select_targets(["gfx803", "gfx942", "gfx1201"], Origin(None)):
        for stage in cut_stages(pipeline, order_steps(pipeline), resolve_variables(pipeline, (), target)):
            for action in (action for action in stage.actions if action.kind == "rewrite"):
                triggers.update(rewrites.load(action.what[0], action.options).triggers())
    assert "gpu.shuffle" in triggers
    assert [pattern for pattern in triggers if not fnmatch.filter(shipped.op_names(), pattern)] == []
