"""Resolves a pipeline's steps for one target and cuts them into stages."""

import functools
import re
from collections.abc import Sequence

import msgspec

from rocdl_build.digests import Digest, key_of
from rocdl_build.errors import ConfigError, unknown
from rocdl_build.globs import matching
from rocdl_build.plan.action import Action
from rocdl_build.plan.pass_text import quote
from rocdl_build.plan.variables import Variables, references
from rocdl_build.spec import shipped, templates
from rocdl_build.spec.chips import chip_table
from rocdl_build.spec.formats import Value
from rocdl_build.spec.options import DEVICE_ONLY, as_text, text_of
from rocdl_build.spec.origin import Origin, kebab
from rocdl_build.spec.pipeline import PLAIN_NAME, Pipeline, Step
from rocdl_build.spec.step_files import StepFiles, find_step_files


class Stage(msgspec.Struct, frozen=True, eq=False, dict=True):
    number: int
    name: str
    actions: tuple[Action, ...]
    # The same for every target of the kernel.
    shared: bool
    # The options and facts that the stage's steps use.
    uses: dict[str, Value]
    starts_with_back_end: bool
    # No step of it is the user's own, or changed by the user.
    is_shipped: bool
    # For its commands, and its steps with `inputs`.
    files: tuple[StepFiles, ...] = ()
    # All of the pipeline's steps, with those that this target skips.
    order: Sequence[str] = ()
    # Set if `--until` has cut it short.
    stops_after: str = ""

    @property
    def label(self) -> str:
        label = f"{self.number:02}-{self.name}"
        return f"{label}.{self.stops_after}" if self.stops_after else label

    @property
    def reads_source(self) -> bool:
        """It is the one command that `frontend = "command"` gives the source to. The source's rule runs it."""
        return self.number == 0 and bool(self.actions)

    @property
    def job_actions(self) -> tuple[Action, ...]:
        """All but the back end, which has jobs of its own."""
        return self.actions[1:] if self.starts_with_back_end else self.actions

    @functools.cached_property
    def job_actions_key(self) -> Digest:
        """Kept, since many kernels share a stage."""
        return key_of(self.job_actions)

    def is_named(self, name: str) -> bool:
        return name.removesuffix(".mlir") in (self.name, self.label, str(self.number), f"{self.number:02}")


class _Stretch(msgspec.Struct):
    """Neighbouring steps that will be one stage, unless none of them runs."""

    name: str
    shared: bool
    running: list[Step] = []
    used: set[str] = set()


def cut_stages(pipeline: Pipeline, order: Sequence[str], variables: Variables) -> tuple[Stage, ...]:
    """A stage ends at a new `stage` name, at the first step that depends on the target, and at the back end."""
    stretches = [_Stretch("lower", shared=True)]
    name, shared = "lower", True
    reading = _reading_stages(pipeline, order, variables)
    reader = [action.name for stage in reading for action in stage.actions]
    for step in (pipeline.steps[step_name] for step_name in order):
        if step.stage:
            name = step.stage
        elif step.is_back_end and not step.dropped:
            name = "binary"
        if step.dropped or step.name in reader:
            continue
        used = _used(step)
        if step.is_template:
            used |= set(templates.mentioned(step.script, {*variables.values, *variables.per_target}))
        if used & variables.per_target or step.is_back_end:
            shared = False
        runs, last = _holds(step, variables), stretches[-1]
        if (last.name, last.shared) != (name, shared) or (runs and step.is_back_end and last.running):
            stretches.append(_Stretch(name, shared))
        stretches[-1].used |= used
        if runs:
            stretches[-1].running.append(step)
        if runs and step.is_back_end:
            stretches[-1].used.add(DEVICE_ONLY.name)
            if variables.values[DEVICE_ONLY.name]:
                break
    filled = [stretch for stretch in stretches if stretch.running]
    if len(filled) > 1 and all(map(_is_prelude, filled[0].running)) and not filled[1].running[0].is_back_end:
        preludes = filled.pop(0)
        filled[0].running[:0] = preludes.running
        filled[0].used |= preludes.used
    stages = tuple(_stage(number, stretch, order, variables) for number, stretch in enumerate(filled, 1))
    _check_back_end(pipeline, stages)
    return (*reading, *stages)


def _is_prelude(step: Step) -> bool:
    return step.name in shipped.mlir_facts()["preludes"] and not step.stage


def _used(step: Step) -> set[str]:
    templates = [*step.options.values(), *step.inputs, *(step.what if step.kind == "command" else ())]
    return step.when.keys() | {item for template in templates for item in references(template)}


def _reading_stages(pipeline: Pipeline, order: Sequence[str], variables: Variables) -> tuple[Stage, ...]:
    """Stage 0, if a command is to read the source."""
    if pipeline.frontend != "command":
        return ()
    steps = (pipeline.steps[name] for name in order)
    step = next((step for step in steps if not (step.dropped or _is_prelude(step))), None)
    if step is None or step.kind != "command":
        advice = f'; give your command `before = "{step.name}"`' if step else ""
        raise (pipeline.origin / "frontend").error(f"the first step must be the command that reads the source{advice}")
    for key in ("when", "needs"):
        if getattr(step, key):
            raise step.origins[key].error("the command that reads the source always runs")
    return (_stage(0, _Stretch("input", shared=True, running=[step], used=_used(step)), order, variables),)


def _stage(number: int, stretch: _Stretch, order: Sequence[str], variables: Variables) -> Stage:
    actions = {step.name: _action(step, variables) for step in stretch.running}
    return Stage(
        number=number,
        name=stretch.name,
        actions=tuple(actions.values()),
        shared=stretch.shared,
        uses={key: variables.values[key] for key in sorted(stretch.used) if key in variables.values},
        starts_with_back_end=stretch.running[0].is_back_end,
        is_shipped=all(step.is_shipped for step in stretch.running),
        files=tuple(
            find_step_files(step, actions[step.name].what, actions[step.name].inputs)
            for step in stretch.running
            if step.kind == "command" or step.inputs
        ),
        order=order,
    )


def _check_back_end(pipeline: Pipeline, stages: Sequence[Stage]) -> None:
    back_ends = [stage.actions[0] for stage in stages if stage.starts_with_back_end]
    facts = shipped.mlir_facts()["passes"]
    if len(back_ends) != 1:
        raise pipeline.origin.error(f"a pipeline runs {facts['back-end']} once, not {len(back_ends)} times")
    step = pipeline.steps[back_ends[0].name]
    if step.nest:
        raise step.origins["on"].error(f"{facts['back-end']} runs on builtin.module")
    for key, instead in facts["back-end-reserved"].items():
        if key in back_ends[0].options:
            raise step.origins[f"with.{key}"].error(f"the build sets '{key}' itself; use {instead}")


def _holds(step: Step, variables: Variables) -> bool:
    # A list, so that a typo in a later key is found even when an earlier one fails.
    verdicts = [_matches(key, wanted, variables, step.origins["when"] / key) for key, wanted in step.when.items()]
    return all(verdicts)


def _matches(key: str, wanted: Value, variables: Variables, origin: Origin) -> bool:
    """A key must match one of its values, and none of its "!values"."""
    actual, patterns = _words(variables.look_up(key, origin)), _words(wanted)
    for pattern in patterns:
        _check_chip_word(key, pattern.removeprefix("!"), origin)
    allowed = [pattern for pattern in patterns if not pattern.startswith("!")]
    forbidden = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    return not matching(actual, forbidden) and (not allowed or bool(matching(actual, allowed)))


def _words(value: Value) -> list[str]:
    return [as_text(item).lower() for item in (value if isinstance(value, list) else [value])]


def _check_chip_word(key: str, pattern: str, origin: Origin) -> None:
    """A misspelt family would otherwise just never match."""
    if key in ("chip", "family", "has"):
        known = _chip_words(key)
        if not matching(known, [pattern]):
            raise origin.error(unknown("capability" if key == "has" else key, pattern, known))


@functools.cache
def _chip_words(key: str) -> set[str]:
    chips = chip_table()
    return set(chips) if key == "chip" else {word for chip in chips.values() for word in getattr(chip, key)}


def _action(step: Step, variables: Variables) -> Action:
    options: dict[str, Value] = {}
    for key, template in step.options.items():
        origin = step.origins[f"with.{key}"]
        value = variables.expand(template, origin)
        if step.kind != "run":
            options[key] = value
        elif not re.fullmatch(PLAIN_NAME, key):
            raise origin.error("this cannot be the name of a pass option")
        elif text := text_of(value):
            try:
                quote(text)
            except ValueError as error:
                raise origin.error(str(error)) from None
            options[kebab(key)] = text
    what = _filled_in(step.what, variables, step.origins["command"]) if step.kind == "command" else step.what
    inputs = _filled_in(step.inputs, variables, step.origins["inputs"]) if step.inputs else ()
    return Action(
        step.name,
        step.kind,
        what,
        step.nest,
        options,
        step.needs,
        _script(step, variables),
        inputs,
        not step.is_shipped,
    )


def _filled_in(words: Sequence[str], variables: Variables, origin: Origin) -> tuple[str, ...]:
    """Each stays one item, even if it comes out empty."""
    texts = tuple(text_of(variables.expand(word, origin)) for word in words)
    if any("\0" in text for text in texts):
        raise origin.error("this cannot hold a NUL character")
    return texts


def _script(step: Step, variables: Variables) -> str:
    if not step.is_template:
        return step.script
    from rocdl_build.spec.rendering import render

    try:
        return render(step.script, variables.values, step.what[0]).text
    except ConfigError as error:
        item = error.diagnostic
        raise step.origins["transform"].error(f"{item.file}:{item.line}: {item.message}") from None
