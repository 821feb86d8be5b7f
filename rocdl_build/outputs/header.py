"""A C header for each gpu module."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec

from rocdl_build.artifacts.code_object import KernelInfo
from rocdl_build.artifacts.header import write_header
from rocdl_build.digests import Digest
from rocdl_build.errors import Diagnostic
from rocdl_build.graph.kernel import KernelRules, TargetRules
from rocdl_build.graph.recipe import Kept, Part, Recipe, Tools
from rocdl_build.graph.rule import Known, task_name
from rocdl_build.outputs._output import OutputRule, reply_of
from rocdl_build.outputs.bundle import BundleRule, bundle_rule
from rocdl_build.protocol import Failure, Files, JobFailed, Reply, Signatures


class Interface(msgspec.Struct, frozen=True):
    """How one gpu module's kernels are called."""

    # For each target that has the module.
    kernels: tuple[tuple[KernelInfo, ...], ...]
    in_source: Signatures
    # For each of them too.
    lowered: tuple[Signatures, ...]


class HeaderRecipe(Recipe[Files], frozen=True):
    prefix: Annotated[str, Part("name", "value")]
    bundles: Annotated[dict[str, Digest], Part("the bundle")]
    interfaces: Annotated[dict[str, Interface], Part("a signature", only_alone=True)]

    @property
    def kept(self) -> Kept:
        return "locally"

    def make(self, tools: Tools) -> Reply[Files]:
        headers = {}
        for module, interface in self.interfaces.items():
            layouts = {tuple((kernel.name, kernel.arguments) for kernel in each) for each in interface.kernels}
            if len(layouts) > 1 or any(each != interface.lowered[0] for each in interface.lowered):
                message = f"the kernel arguments of '{module}' differ between targets, so no one header fits them"
                raise JobFailed(Failure((Diagnostic("error", message),)))
            bundle = tools.read(self.bundles[module])
            headers[f"{module}.h"] = write_header(
                f"{self.prefix}_{module}", bundle, interface.kernels[0], interface.lowered[0], interface.in_source
            )
        return reply_of(headers)


@dataclass(frozen=True, eq=False, kw_only=True)
class HeaderRule(OutputRule):
    summary = "C headers"

    bundle: BundleRule

    def recipe(self, known: Known) -> HeaderRecipe:
        builds = [target.back_end.compiled(known) for target in self.kernel.targets]
        lowered = [known.result(target.back_end.before).survey.modules for target in self.kernel.targets]
        first = self.kernel.targets[0]
        interfaces = {
            module: Interface(
                kernels=tuple(built[module].kernels for built in builds if module in built),
                in_source=_first_signatures(first, module, known),
                lowered=tuple(modules[module] for modules in lowered if module in modules),
            )
            for module in builds[0]
        }
        return HeaderRecipe(self.folder, self.bundle.by_module(known), interfaces)

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [f"{self.folder}/{module}.h" for module in modules]


def _first_signatures(target: TargetRules, module: str, known: Known) -> Signatures:
    """From the source or, if the module is outlined, from the stage that does it."""
    surveys = [known.result(target.source).survey, *(known.result(stage).survey for stage in target.stages)]
    return next(survey.modules[module] for survey in surveys if module in survey.modules)


def rules(kernel: KernelRules) -> list[HeaderRule]:
    if "header" not in kernel.kernel.outputs:
        return []
    bundle = bundle_rule(kernel)
    name = task_name("header", bundle.folder)
    return [HeaderRule(name=name, folder=bundle.folder, parents=(bundle,), kernel=kernel, bundle=bundle)]
