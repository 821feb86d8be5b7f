"""All of a project's rules."""

from collections.abc import Callable, Iterable, Sequence

import msgspec

from rocdl_build.graph.kernel import KernelRules, TargetRules
from rocdl_build.graph.manifest import ManifestRule
from rocdl_build.graph.rule import AnyRule
from rocdl_build.graph.test import TestRule
from rocdl_build.spec.project import ProjectSpec


class Graph(msgspec.Struct, frozen=True, eq=False):
    kernels: dict[str, KernelRules]
    by_kernel: dict[str, tuple[AnyRule, ...]]
    manifest: ManifestRule
    # By name, parents before children. Spawned rules are not among them.
    rules: dict[str, AnyRule]
    # By name, for both devices. They are no part of a build, so they are not among `rules`.
    tests: dict[str, TestRule]

    @property
    def targets(self) -> list[TargetRules]:
        return [target for kernel in self.kernels.values() for target in kernel.targets]

    def of_target(self, target: TargetRules) -> list[AnyRule]:
        return [rule for rule in self.by_kernel[target.kernel.name] if rule.target_id == target.id]

    def with_descendants(self, rule: AnyRule) -> list[AnyRule]:
        """Within the rule's kernel."""
        found = {rule.name: rule}
        for other in self.by_kernel.get(kernel_of(rule), ()):
            if any(parent.name in found for parent in other.parents):
                found[other.name] = other
        return list(found.values())


def kernel_of(rule: AnyRule) -> str:
    return rule.folder.partition("/")[0]


def with_ancestors(rules: Iterable[AnyRule]) -> list[AnyRule]:
    """Each once, parents before children."""
    found: dict[str, AnyRule] = {}

    def add(rule: AnyRule) -> None:
        if rule.name not in found:
            for parent in rule.parents:
                add(parent)
            found[rule.name] = rule

    for rule in rules:
        add(rule)
    return list(found.values())


def assemble(
    project: ProjectSpec,
    kernels: Sequence[KernelRules],
    outputs_of: Callable[[KernelRules], Iterable[AnyRule]],
    tests: Iterable[TestRule],
    toolchain: dict[str, str],
) -> Graph:
    by_kernel = {
        each.kernel.name: tuple(with_ancestors([*(target.last for target in each.targets), *outputs_of(each)]))
        for each in kernels
    }
    rules = tuple(rule for own in by_kernel.values() for rule in own)
    manifest = ManifestRule(
        name="manifest", folder="", parents=rules, project=project, kernels=tuple(kernels), toolchain=toolchain
    )
    by_name = {rule.name: rule for rule in (*rules, manifest)}
    named_kernels = {each.kernel.name: each for each in kernels}
    return Graph(named_kernels, by_kernel, manifest, by_name, {rule.name: rule for rule in tests})
