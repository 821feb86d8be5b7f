"""Whether a rule has to run, and why. The build and `explain` both ask here."""

from collections.abc import Mapping

import msgspec

from rocdl_build.build.folder import BuildFolder
from rocdl_build.build.inputs import Inputs
from rocdl_build.build.outcomes import Outcome, Outcomes
from rocdl_build.digests import Digest
from rocdl_build.graph.graph import Graph
from rocdl_build.graph.manifest import ManifestRule
from rocdl_build.graph.rule import AnyRule

_NEW = "it has no earlier result"


class Standing(msgspec.Struct, frozen=True):
    """A build folder, as doit's saved state describes it."""

    # Why each rule would run, spawned ones too. Those that are up to date have no reasons.
    reasons: dict[str, list[str]]
    # Of the rules that are up to date.
    current: Outcomes
    # For each spawned rule, the one that spawned it.
    owners: dict[str, str]


class Freshness(msgspec.Struct, frozen=True):
    folder: BuildFolder
    toolchain: Digest
    # Set when results are to be uploaded, so that naming a new remote cache reruns the tasks and fills it.
    upload_to: str

    def reasons(self, rule: AnyRule, saved: Outcome | None, known: Outcomes) -> list[str]:
        """Nothing if the rule is up to date. `known` must be ready for it."""
        if saved is None:
            return [_NEW]
        if saved.toolchain != self.toolchain:
            return ["the toolchain changed"]
        reasons = rule.recipe(known).changes_since(saved.recipe)
        if not reasons and list(rule.files(saved.result, known).items()) != list(saved.files.items()):
            reasons.append("its files have other names")
        if self.upload_to not in ("", saved.uploaded_to):
            reasons.append("the remote cache changed")
        reasons += [f"{name} {state}" for name, state in self.folder.damaged(saved.files)]
        if not reasons and isinstance(rule, ManifestRule) and self.folder.needs_sweep:
            reasons.append("other files were written since")
        return reasons

    def standing(self, graph: Graph, saved: Mapping[str, Outcome], inputs: Inputs) -> Standing:
        """Runs nothing. A rule whose parents would run is judged by what they gave last time."""
        standing, last = Standing({}, Outcomes(inputs), {}), Outcomes(inputs)

        def judge(rule: AnyRule) -> None:
            spawned = rule.spawn(last) if all(map(last.has, rule.parents)) else ()
            for child in spawned:
                standing.owners[child.name] = rule.name
                judge(child)
            waits_for = [other.name for other in (*rule.parents, *spawned) if standing.reasons[other.name]]
            outcome, reasons = saved.get(rule.name), []
            if outcome is None:
                reasons = [_NEW]
            elif not all(map(inputs.can_read, rule.inputs)):
                reasons = ["an input cannot be read"]
            elif last.is_ready_for(rule):
                reasons = self.reasons(rule, outcome, last)
                last.by_name[rule.name] = outcome
            if waits_for and not reasons:
                others = " or another input" if len(waits_for) > 1 else ""
                reasons = [f"only if {waits_for[0]}{others} gives a new result"]
            standing.reasons[rule.name] = reasons
            if not reasons:
                standing.current.by_name[rule.name] = saved[rule.name]

        for rule in graph.rules.values():
            judge(rule)
        return standing
