"""A kernel's cache entries, also kept as one remote entry, so that a fresh checkout needs one request for them."""

from rocdl_build.build.outcomes import Outcomes
from rocdl_build.build.services import Services
from rocdl_build.digests import key_of
from rocdl_build.graph.graph import Graph
from rocdl_build.graph.kernel import KernelRules, TargetRules
from rocdl_build.graph.source import SourceRule
from rocdl_build.graph.step_files import digests
from rocdl_build.spec.libraries import llvm_libraries


def _targets(rules: KernelRules, source: SourceRule) -> list[TargetRules]:
    return [target for target in rules.targets if target.source is source]


def _pack_key(rules: KernelRules, source: SourceRule, known: Outcomes, services: Services) -> str:
    """Known as soon as the source is parsed, unlike the keys inside, each of which needs the result before it."""
    plans = [
        (target.id, target.plan.values, [rule.stage.actions for rule in target.stages])
        for target in _targets(rules, source)
    ]
    libraries = [known.input_digest(path) for path in llvm_libraries(source.kernel.link)]
    read_by_steps = [digests(rule.stage.files, known) for target in _targets(rules, source) for rule in target.stages]
    choices = [sorted(rules.kernel.outputs), services.options.dump_passes, read_by_steps]
    return key_of(["pack", services.identity_key, known.result(source).ir, plans, libraries, choices])


def fetch_pack(rules: KernelRules, source: SourceRule, known: Outcomes, services: Services) -> None:
    cache, first_stage = services.cache, _targets(rules, source)[0].stages[0]
    if cache.remote and not cache.local.has(first_stage.recipe(known).key(services.identity_key)):
        cache.fetch_pack(_pack_key(rules, source, known, services))


def share_pack(graph: Graph, kernel: str, known: Outcomes, services: Services) -> None:
    """One for each of the kernel's sources, with all that is made from it."""
    if not services.cache.remote:
        return
    for source in graph.kernels[kernel].sources:
        _source, *rest = graph.with_descendants(source)
        rules = [member for rule in rest for member in (*rule.spawn(known), rule)]
        members = [known.by_name[rule.name].key for rule in rules if rule.recipe(known).kept == "everywhere"]
        services.cache.share_pack(_pack_key(graph.kernels[kernel], source, known, services), members)
