"""The user's files as a watch last saw them, to tell a save that matters from one that does not."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from rocdl_build.build.inputs import Inputs
from rocdl_build.build.run import Build
from rocdl_build.digests import Digest
from rocdl_build.graph.graph import with_ancestors
from rocdl_build.graph.rule import AnyRule
from rocdl_build.spec import shipped
from rocdl_build.spec.pipeline import Pipeline


class Sight(msgspec.Struct, frozen=True):
    toolchain: Digest
    pipelines: tuple[Pipeline, ...]
    rules: list[str]
    # The files that the plan was made from, and those that rules read. Empty for one that cannot be read.
    planning: dict[Path, Digest]
    inputs: dict[Path, Digest]

    @classmethod
    def of(cls, build: Build, goals: Iterable[AnyRule], project_file: dict[Path, Digest]) -> "Sight":
        """Through the build's own eyes, so that this is what it builds from."""
        known, rules, pipelines = build.known, with_ancestors(goals), build.project.pipelines
        read = {path for rule in rules for path in rule.inputs}
        inputs = {path: known.input_digest(path) if known.can_read(path) else "" for path in read}
        inputs |= {path: known.outside_digest(path) for rule in rules for path in rule.outside_inputs}
        planning = digests_of(path for each in pipelines for path in each.files if not shipped.owns(path))
        names = [rule.name for rule in rules]
        return cls(build.services.identity_key, pipelines, names, project_file | planning, inputs)

    def saved_since(self) -> set[Path]:
        now = digests_of([*self.planning, *self.inputs])
        return {path for path, seen in (self.planning | self.inputs).items() if now[path] != seen}

    def is_useless(self, rule: AnyRule, saved: set[Path]) -> bool:
        read = {path for each in with_ancestors([rule]) for path in (*each.inputs, *each.outside_inputs)}
        return bool(saved & (read | self.planning.keys()))


def digests_of(paths: Iterable[Path]) -> dict[Path, Digest]:
    return {path: Inputs().outside_digest(path) for path in paths}
