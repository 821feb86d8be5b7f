"""The places in a pipeline that `--until` and `--after` can name: the end of a stage, a step or a group."""

from collections.abc import Iterable, Sequence

import msgspec

from rocdl_build.errors import ConfigError, unknown
from rocdl_build.plan.stages import Stage
from rocdl_build.spec.pipeline import GROUP_PREFIX, Pipeline

# For a step that has the name of a stage.
STEP_PREFIX = "step:"


def step_named(name: str, pipeline: Pipeline, stages: Sequence[Stage]) -> str | None:
    """For a group, its last step. The name of a file that `--until` wrote names its step too."""
    order = stages[-1].order
    if name.startswith(GROUP_PREFIX):
        members = [step for step in order if pipeline.steps[step].group == name.removeprefix(GROUP_PREFIX) != ""]
        return members[-1] if members else None
    stem = name.removesuffix(".mlir")
    spellings = [name.removeprefix(STEP_PREFIX), *(stem.removeprefix(f"{stage.label}.") for stage in stages)]
    return next((spelling for spelling in spellings if spelling in order), None)


def up_to(stage: Stage, step: str) -> Stage:
    """What has run of a stage once a step has, even one that this target skips."""
    return msgspec.structs.replace(_with_only(stage, stage.order[: stage.order.index(step) + 1]), stops_after=step)


def remaining(name: str, pipeline: Pipeline, stages: Sequence[Stage]) -> tuple[Stage, ...]:
    """What is still to run after the named place. Raises ConfigError."""
    if done := [stage.number for stage in stages if stage.is_named(name)]:
        place, rests = f"stage '{name}'", [stage for stage in stages if stage.number > done[-1]]
    elif step := step_named(name, pipeline, stages):
        later = stages[-1].order[stages[-1].order.index(step) + 1 :]
        place, rests = f"step '{step}'", [_with_only(stage, later) for stage in stages]
    else:
        raise unknown_place(name, [pipeline], stages)
    if not any(stage.starts_with_back_end for stage in rests):
        raise ConfigError(f"the back end has already run by the end of {place}; edit an earlier file")
    return tuple(stage for stage in rests if stage.actions)


def unknown_place(name: str, pipelines: Iterable[Pipeline], stages: Iterable[Stage]) -> ConfigError:
    known = ["input", *(stage.name for stage in stages)]
    for pipeline in pipelines:
        known += [*pipeline.steps, *(GROUP_PREFIX + group for group in pipeline.groups)]
    message = unknown("stage or step", name, known)
    return ConfigError(message if message.endswith("?") else f"{message}; `rocdl-build plan` lists them")


def _with_only(stage: Stage, steps: Sequence[str]) -> Stage:
    actions = tuple(action for action in stage.actions if action.name in steps)
    return msgspec.structs.replace(
        stage,
        actions=actions,
        files=tuple(files for files in stage.files if files.step.name in steps),
        starts_with_back_end=stage.starts_with_back_end and stage.actions[0] in actions,
    )
