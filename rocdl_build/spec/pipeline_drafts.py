"""Merges the tables of a pipeline's files, keeping the origin of each key."""

import copy
from typing import Any

import msgspec

from rocdl_build import limits
from rocdl_build.errors import unknown
from rocdl_build.spec.formats import STEP_KINDS, StepTable, listed
from rocdl_build.spec.origin import Origin, kebab
from rocdl_build.spec.pipeline_files import Generation

EDGES = ("after", "before")


class Draft(msgspec.Struct):
    """A table as the files so far have left it."""

    values: dict[str, Any] = {}
    origins: dict[str, Origin] = {}
    # Placed by a file that extends other steps.
    added: bool = False
    # Follows the member of its group that comes before it in the files.
    is_chained: bool = True
    # What a moved step leaves behind, so that the constraints through its old place still hold.
    is_vacated: bool = False

    def update(self, table: msgspec.Struct, origin: Origin) -> None:
        self.origins[""] = origin
        for key, value in msgspec.structs.asdict(table).items():
            if value is None:
                continue
            if key == "with_":
                self.origins |= {f"with.{name}": origin / "with" / name for name in value}
                value = self.values.get(key, {}) | value
            elif key in EDGES:
                self.origins |= {f"{key}.{name}": origin / key for name in listed(value)}
                value = [*self.values.get(key, ()), *listed(value)]
            self.values[key] = value
            self.origins[key] = origin / key.rstrip("_")

    def forget(self, *keys: str) -> None:
        for key in keys:
            self.values.pop(key, None)


class Drafts:
    def __init__(self) -> None:
        self.options: dict[str, Draft] = {}
        self.groups: dict[str, Draft] = {}
        self.steps: dict[str, Draft] = {}

    def add(self, generation: Generation) -> None:
        inherited_steps, inherited_groups = set(self.steps), set(self.groups)
        for file, origin in generation:
            for name, option in file.option.items():
                self.options.setdefault(kebab(name), Draft()).update(option, origin / "option" / name)
            # Moves come first, so that all of this file's constraints mean the steps' new places.
            moved = {name: self._vacate(name, table, origin) for name, table in file.pass_.items() if table.move}
            for name, group in file.group.items():
                draft = self.groups.setdefault(name, Draft(added=bool(inherited_steps)))
                draft.update(group, origin / "group" / name)
            for name, table in file.pass_.items():
                if name not in self.steps:
                    draft = moved.get(name) or Draft(added=bool(inherited_steps))
                    draft.is_chained = not (table.group in inherited_groups and (table.after or table.before))
                    self.steps[name] = draft
                self._update_step(name, table, origin / "pass" / name)
            if len(self.steps) > limits.PIPELINE_STEPS:
                raise (origin / "pass").error(f"{len(self.steps)} steps is over the limit of {limits.PIPELINE_STEPS}")

    def step_names(self) -> list[str]:
        return [name for name, draft in self.steps.items() if not draft.is_vacated]

    def _update_step(self, name: str, table: StepTable, origin: Origin) -> None:
        draft, choices = self.steps[name], ", ".join(STEP_KINDS)
        kinds = [kind for kind in STEP_KINDS if getattr(table, kind) is not None]
        is_new = not draft.values
        if is_new and not kinds and draft.added:
            raise origin.error(f"a new step needs one of {choices}; {unknown('step', name, self.step_names())}")
        if len(kinds) > 1 or (is_new and not kinds):
            raise origin.error(f"a step needs exactly one of {choices}")
        if table.group not in (None, draft.values.get("group")) and not (is_new or table.move):
            raise (origin / "group").error("the step has a place already; add `move = true` to give it another")
        if any(getattr(table, kind) != draft.values.get(kind) for kind in kinds):
            old_kind = next((kind for kind in STEP_KINDS if kind in draft.values), None)
            # The step now does something else, so what was said of the old one no longer applies.
            draft.forget(*STEP_KINDS, "with_", "needs", "workaround")
            if kinds == ["command"]:
                draft.forget("on")
            if kinds != [old_kind]:
                draft.forget("inputs")
        draft.update(table, origin)

    def _vacate(self, name: str, table: StepTable, file: Origin) -> Draft:
        """Leaves a dropped stand-in with the step's constraints and stage, and returns the step without them."""
        origin = file / "pass" / name / "move"
        if name not in self.steps:
            raise origin.error(f"only an earlier file's step can move; {unknown('step', name, self.step_names())}")
        if not (table.after or table.before or table.group):
            raise origin.error("say where to, with `after`, `before` or `group`")
        old = self.steps[name]
        moved = Draft(copy.copy(old.values), copy.copy(old.origins), added=True)
        moved.forget(*EDGES, "group", "stage")
        old.values["drop"], old.is_vacated = True, True
        stand_in = f"the old place of {name}"
        while stand_in in self.steps:
            stand_in += "'"
        self.steps = {stand_in if key == name else key: draft for key, draft in self.steps.items()}
        for draft in (*self.steps.values(), *self.groups.values()):
            for key in draft.values.keys() & EDGES:
                draft.values[key] = [stand_in if other == name else other for other in draft.values[key]]
        return moved
