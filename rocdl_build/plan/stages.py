"""Resolves a pipeline's steps for one target and cuts them into stages."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from rocdl_build.errors import unknown
from rocdl_build.plan.pass_text import pass_text, quote
from rocdl_build.plan.variables import Variables, references, text_of
from rocdl_build.spec import shipped
from rocdl_build.spec.chips import chip_table
from rocdl_build.spec.options import as_text
from rocdl_build.spec.origin import Origin, kebab
from rocdl_build.spec.pipeline import PLAIN_NAME, Pipeline, Step


class Action(msgspec.Struct, frozen=True, omit_defaults=True):
    """A step with everything filled in: all that a worker needs to run it."""

    name: str
    kind: str
    what: tuple[str, ...]
    nest: tuple[str, ...] = ()
    options: dict[str, Any] = {}
    needs: tuple[str, ...] = ()
    script: str = ""

    @property
    def text(self) -> str:
        return pass_text(self.what[0], self.options)


@dataclass(frozen=True, eq=False)
class Stage:
    number: int
    name: str
    actions: tuple[Action, ...]
    # The same for every target of the kernel.
    shared: bool
    # The options and facts that the stage's steps use.
    uses: Mapping[str, Any]
    starts_with_back_end: bool

    @property
    def label(self) -> str:
        return f"{self.number:02}-{self.name}"

    def is_named(self, name: str) -> bool:
        return name.removesuffix(".mlir") in (self.name, self.label, str(self.number), f"{self.number:02}")


def cut_stages(pipeline: Pipeline, order: Sequence[str], variables: Variables) -> tuple[Stage, ...]:
    """A stage ends at a new `stage` name, at the first step that depends on the target, and at the back end."""
    groups: list[tuple[str, bool, list[Step], set[str]]] = []
    name, shared = "lower", True
    for step in map(pipeline.steps.__getitem__, order):
        name = step.stage or ("binary" if step.is_back_end and not step.dropped else name)
        if step.dropped:
            continue
        used = step.when.keys() | {item for value in step.options.values() for item in references(value)}
        shared = shared and not (used & variables.per_target or step.is_back_end)
        runs = _holds(step, variables)
        if not groups or groups[-1][:2] != (name, shared) or (runs and step.is_back_end and groups[-1][2]):
            groups.append((name, shared, [], set()))
        groups[-1][2].extend([step] if runs else [])
        groups[-1][3].update(used)
    stages: list[Stage] = []
    for name, shared, steps, used in groups:
        if steps:
            actions = tuple(_action(step, variables) for step in steps)
            uses = {key: variables.values[key] for key in sorted(used) if key in variables.values}
            stages.append(Stage(len(stages) + 1, name, actions, shared, uses, steps[0].is_back_end))
    _check_back_end(pipeline, stages)
    return tuple(stages)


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
    """Every key must match one of its values, and none of its "!values"."""
    verdicts = []
    for key, wanted in step.when.items():
        origin = step.origins["when"] / key
        actual = variables.look_up(key, origin)
        texts = [as_text(item).lower() for item in (actual if isinstance(actual, list) else [actual])]
        hits: dict[bool, list[bool]] = {True: [], False: []}
        for item in wanted if isinstance(wanted, list) else [wanted]:
            pattern = as_text(item).lower().removeprefix("!")
            _check_chip_word(key, pattern, origin)
            hits[as_text(item).startswith("!")].append(bool(fnmatch.filter(texts, pattern)))
        verdicts.append(not any(hits[True]) and (any(hits[False]) or not hits[False]))
    return all(verdicts)


def _check_chip_word(key: str, pattern: str, origin: Origin) -> None:
    """A misspelt family would otherwise just never match."""
    if key in ("chip", "family", "has"):
        chips = chip_table()
        known = set(chips) if key == "chip" else {word for chip in chips.values() for word in getattr(chip, key)}
        if not fnmatch.filter(known, pattern):
            raise origin.error(unknown("capability" if key == "has" else key, pattern, known))


def _action(step: Step, variables: Variables) -> Action:
    options = {}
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
    return Action(step.name, step.kind, step.what, step.nest, options, step.needs, step.script)
