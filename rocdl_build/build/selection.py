"""Which part of a project a build is for."""

from collections.abc import Collection, Sequence

import msgspec

from rocdl_build.digests import key_of
from rocdl_build.errors import ConfigError, unknown
from rocdl_build.graph.graph import Graph
from rocdl_build.graph.kernel import TargetRules
from rocdl_build.graph.rule import AnyRule
from rocdl_build.graph.source import names_input_stage
from rocdl_build.graph.test import TestRule
from rocdl_build.plan import cuts
from rocdl_build.spec import chips
from rocdl_build.spec.kernel import Kernel, is_selected
from rocdl_build.spec.origin import flag
from rocdl_build.spec.project import ProjectSpec


class Selection(msgspec.Struct, frozen=True):
    kernels: Sequence[str] = ()
    chips: Sequence[str] = ()
    shard: tuple[int, int] | None = None
    until: str | None = None

    def targets(self, graph: Graph) -> list[TargetRules]:
        targets = graph.targets
        if self.kernels:
            targets = _of_kernels(targets, self.kernels)
        if self.chips:
            targets = _of_chips(targets, self.chips)
        return [target for target in targets if self._is_in_shard(target.last.folder)]

    def _is_in_shard(self, folder: str) -> bool:
        """By a hash of the names, so that adding a kernel moves no other."""
        return self.shard is None or int(key_of(folder), 16) % self.shard[1] == self.shard[0] - 1

    def kernels_of(self, project: ProjectSpec) -> set[str] | None:
        """The only kernels that `goals` needs in its graph, or None for all. Raises ConfigError."""
        if self.kernels:
            return {kernel.name for kernel in _named(project.kernels, self.kernels)}
        if self.shard is None or self.chips or self.until:
            return None  # whether a chip or a stage is known must not depend on the shard
        return {
            kernel.name
            for kernel in project.kernels
            if any(self._is_in_shard(f"{kernel.name}/{target.folder}") for target in kernel.targets)
        }

    def goals(self, graph: Graph) -> list[AnyRule]:
        if self == Selection():
            return [graph.manifest]
        targets = self.targets(graph)
        if self.until is not None:
            return _until(targets, self.until)
        if self.chips or self.shard:
            return [rule for target in targets for rule in graph.of_target(target)]
        kernels = dict.fromkeys(target.kernel.name for target in targets)
        return [rule for name in kernels for rule in graph.by_kernel[name]]

    def tests(self, graph: Graph, on: str) -> list[TestRule]:
        targets = set(self.targets(graph))
        return [rule for rule in graph.tests.values() if rule.settings.on == on and rule.target in targets]


def _of_kernels(targets: Sequence[TargetRules], names: Sequence[str]) -> list[TargetRules]:
    chosen = set(_named({target.kernel for target in targets}, names))
    return [target for target in targets if target.kernel in chosen]


def _named(kernels: Collection[Kernel], names: Sequence[str]) -> list[Kernel]:
    known = {selector for kernel in kernels for selector in kernel.selectors}
    for name in names:
        if not is_selected(list(known), name):
            raise ConfigError(unknown("kernel", name, known))
    return [kernel for kernel in kernels if any(is_selected(kernel.selectors, name) for name in names)]


def _of_chips(targets: Sequence[TargetRules], names: Sequence[str]) -> list[TargetRules]:
    chosen: set[TargetRules] = set()
    for name in names:
        matcher = chips.matcher(name, flag("--chip"))
        matching = {target for target in targets if chips.matches(target.plan.target, *matcher)}
        if not matching:
            raise ConfigError(f"--chip: '{name}' is not among the targets of these kernels")
        chosen |= matching
    return [target for target in targets if target in chosen]


def _until(targets: Sequence[TargetRules], name: str) -> list[AnyRule]:
    if names_input_stage(name):
        return [target.source for target in targets]
    found: list[AnyRule] = [rule for target in targets for rule in target.stages if rule.stage.is_named(name)]
    found = found or [rule for target in targets if (rule := _until_step(target, name))]
    if targets and not found:
        stages = [rule.stage for target in targets for rule in target.stages]
        raise cuts.unknown_place(name, {target.kernel.pipeline for target in targets}, stages)
    return list({rule.name: rule for rule in found}.values())


def _until_step(target: TargetRules, name: str) -> AnyRule | None:
    """None if the target's pipeline has no such step."""
    step = cuts.step_named(name, target.kernel.pipeline, target.plan.stages)
    if step is None:
        return None
    begun = [rule for rule in target.stages if rule.stage.actions and cuts.up_to(rule.stage, step).actions]
    if not begun and target.kernel.after is not None:
        raise ConfigError(f"--until: no step runs between '{target.kernel.after}' and '{name}'")
    return begun[-1].cut_short(step) if begun else target.source
