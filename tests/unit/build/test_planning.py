import contextlib

import pytest
from support import scale

from rocdl_build.build.planning import plan_graph, validate
from rocdl_build.build.services import RunOptions, Services
from rocdl_build.digests import key_of
from rocdl_build.spec.chips import chip_table
from rocdl_build.spec.project import find_project_file, load_project

# Some steps run only with these.
OTHER_OPTIONS = "[kernel.other]\nindex-bitwidth = 32\nopt-level = 0\nhost-bare-ptr-calling-convention = true\n"
PACKED = "pack-sub-byte = true\nvector-to-mma = true\n"
TUNED = """emulate-fp8 = true\nfast-math = true\ndenormals = "flush"\nwaves-per-eu = 2
function-attributes = "optsize"\nrocdl-cmd-options = "-enable-misched=0"
"""


@pytest.mark.parametrize("pipeline", ["rocdl", "upstream", "iree-dispatch", "fly", "linalg"])
def test_the_shipped_pipelines_pass_the_check_that_builds_spare_them(space, pipeline):
    options = OTHER_OPTIONS + ("" if pipeline == "upstream" else PACKED + TUNED)
    space.project(list(chip_table()), f'pipeline = "{pipeline}"\n{options}', k=scale(), other=scale())
    project = load_project(find_project_file(None))
    with contextlib.closing(Services(project, RunOptions(jobs=1))) as services:
        plans = [target.plan for target in plan_graph(project, services).targets]
        actions = {key_of(action): action for plan in plans for stage in plan.stages for action in stage.actions}
        steps = project.kernels[0].pipeline.steps
        assert {action.name for action in actions.values()} == set(steps)
        assert not validate([(action, steps[action.name]) for action in actions.values()], services).result.problems
