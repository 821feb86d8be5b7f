"""One host module for all targets, with the bundles in it, as MLIR and as a linkable object."""

from collections.abc import Sequence
from typing import Annotated

from rocdl_build.digests import Digest
from rocdl_build.errors import ConfigError
from rocdl_build.graph.kernel import KernelRules
from rocdl_build.graph.recipe import Part, Recipe, Tools
from rocdl_build.graph.rule import Known, task_name
from rocdl_build.outputs._output import OutputRule
from rocdl_build.outputs.bundle import BundleRule, bundle_rule
from rocdl_build.protocol import Files, HostJob, Reply


class HostRecipe(Recipe[Files], frozen=True):
    bundles: Annotated[dict[str, Digest], Part("the bundle")]
    modules: Annotated[tuple[Digest, ...], Part("the host code", only_alone=True)]

    def make(self, tools: Tools) -> Reply[Files]:
        bundles = {module: tools.read(bundle) for module, bundle in self.bundles.items()}
        # Always apart, since it has LLVM register the host's target.
        return tools.run(HostJob(tuple(map(tools.read, self.modules)), bundles, apart=True))


class HostRule(OutputRule, frozen=True, eq=False, kw_only=True):
    summary = "Host modules and objects"

    bundle: BundleRule

    def recipe(self, known: Known) -> HostRecipe:
        modules = tuple(known.result(target.last).ir for target in self.kernel.targets)
        return HostRecipe(self.bundle.by_module(known), modules)

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [f"{self.folder}/host.mlir", f"{self.folder}/host.o"]


def rules(kernel: KernelRules) -> list[HostRule]:
    if "host" not in kernel.kernel.outputs:
        return []
    if any(target.plan.is_device_only for target in kernel.targets):
        message = (
            f"'{kernel.kernel.name}' asks for a host object, and the option device-only leaves its host code unlowered"
        )
        raise ConfigError(f"{message}; turn one of them off")
    bundle = bundle_rule(kernel)
    name, parents = task_name("host", bundle.folder), (*bundle.parents, bundle)
    return [HostRule(name=name, folder=bundle.folder, parents=parents, kernel=kernel, bundle=bundle)]
