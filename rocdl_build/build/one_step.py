"""Runs one step, or one group, on a source: for whoever writes or tests a step."""

import msgspec

from rocdl_build.build.inputs import Inputs
from rocdl_build.build.maker import Maker
from rocdl_build.build.outcomes import Outcomes
from rocdl_build.build.planning import check_steps, plan_graph
from rocdl_build.build.services import Services
from rocdl_build.errors import ConfigError, Diagnostic, unknown
from rocdl_build.graph.kernel import TargetRules
from rocdl_build.graph.source import SourceRule
from rocdl_build.graph.stage import StageRule
from rocdl_build.plan.action import Action
from rocdl_build.plan.stages import Stage
from rocdl_build.spec.pipeline import GROUP_PREFIX
from rocdl_build.spec.project import ProjectSpec


def run_one_step(project: ProjectSpec, name: str, services: Services) -> tuple[bytes, list[Diagnostic]]:
    """The IR afterwards, and the warnings. The project has one kernel and one target. Raises BuildError."""
    graph = plan_graph(project, services)
    (target,) = graph.targets
    actions = _actions_named(name, target)
    check_steps(graph, services)
    is_shipped = all(target.kernel.pipeline.steps[action.name].is_shipped for action in actions)
    names = [action.name for action in actions]
    reading = target.source.reading
    if reading and reading.actions[0].name not in names:
        reading = None
    fields = msgspec.structs.asdict(target.source)
    fields.update(keep_targets=True, reading=reading)
    source = SourceRule(**fields)
    later = tuple(action for action in actions if not (reading and action in reading.actions))
    files = tuple(files for rule in target.stages for files in rule.stage.files if files.step.name in names)
    stage = Stage(1, "step", later, False, uses={}, starts_with_back_end=False, is_shipped=is_shipped, files=files)
    rule = StageRule(
        name=name,
        folder=source.folder,
        parents=(source,),
        target_id=target.id,
        source=source,
        before=source,
        stage=stage,
        is_before_back_end=False,
        back_end=None,
        dump=False,
    )
    source.check_inputs()
    rule.check_inputs()
    maker = Maker(services, Outcomes(Inputs()))
    maker.ensure(rule)
    warnings = [item for each in (source, rule) for item in maker.locate(each, maker.known.by_name[each.name].warnings)]
    result = maker.known.result(rule)
    if not (result.ran or reading):
        warnings.append(Diagnostic("warning", f"'{name}' found none of the ops that it needs, and changed nothing"))
    return maker.read_result(rule, result.text), warnings


def _actions_named(name: str, target: TargetRules) -> tuple[Action, ...]:
    pipeline = target.kernel.pipeline
    steps = {step.name: step for step in pipeline.steps.values() if name in (step.name, GROUP_PREFIX + step.group)}
    if not steps:
        groups = [GROUP_PREFIX + group for group in pipeline.groups]
        raise ConfigError(unknown("step", name, [*pipeline.steps, *groups]))
    if any(step.is_back_end for step in steps.values()):
        raise ConfigError(f"'{name}' runs the back end; use `rocdl-build compile --after`")
    actions = tuple(action for stage in target.plan.stages for action in stage.actions if action.name in steps)
    if not actions:
        raise ConfigError(f"'{name}' is dropped, or its `when` does not hold for {target.id}")
    return actions
