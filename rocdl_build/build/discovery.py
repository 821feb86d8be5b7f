"""Finds the names of a kernel's gpu modules ahead of the build, since its code objects are named after them."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from rocdl_build.build.inputs import Inputs
from rocdl_build.build.maker import Maker
from rocdl_build.build.outcomes import Outcome, Outcomes
from rocdl_build.build.services import Services
from rocdl_build.errors import BuildError, ConfigError
from rocdl_build.graph.graph import Graph
from rocdl_build.graph.kernel import KernelRules
from rocdl_build.graph.rule import AnyRule, Rule
from rocdl_build.protocol import Lowered, Parsed


def gpu_modules(graph: Graph, services: Services, saved: Mapping[str, Outcome]) -> dict[str, list[str]]:
    """By kernel. Runs its stages, through the cache, only as far as it takes."""
    # Apart from the build's own, which must not see a source before the task that writes it has run.
    known = Outcomes(Inputs())
    maker = Maker(services, known)

    def ensure(rule: AnyRule) -> None:
        outcome = saved.get(rule.name)
        if outcome and outcome.key == rule.recipe(known).key(services.identity_key):
            known.by_name[rule.name] = outcome
        maker.ensure(rule)

    def modules_of(kernel: KernelRules) -> list[str]:
        first = kernel.targets[0]
        stages: list[Rule[Parsed | Lowered]] = [rule for rule in first.stages if rule.back_end is None]
        for rule in (first.source, *stages):
            try:
                for each in (*rule.parents, rule):
                    ensure(each)
            except (BuildError, ConfigError):
                return []  # the task will report it, unless another task mends it first
            survey = known.result(rule).survey
            may_grow = survey.has_more_modules or (survey.has_portable_code and rule is not stages[-1])
            if survey.modules and not may_grow:
                return list(survey.modules)
        return []

    with ThreadPoolExecutor(services.threads()) as threads:
        return dict(zip(graph.kernels, threads.map(modules_of, graph.kernels.values()), strict=True))
