"""A C header for each gpu module."""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from rocdl_build.artifacts.header import Function, Storage, differences, write_headers
from rocdl_build.artifacts.manifest import ModuleRecord, TargetRecord
from rocdl_build.digests import Digest
from rocdl_build.errors import Diagnostic
from rocdl_build.graph.kernel import KernelRules, TargetRules
from rocdl_build.graph.manifest import target_record
from rocdl_build.graph.recipe import Kept, Part, Recipe, Tools
from rocdl_build.graph.rule import Known, task_name
from rocdl_build.outputs._output import OutputRule, reply_of
from rocdl_build.outputs.bundle import BundleRule, bundle_rule
from rocdl_build.protocol import Failure, Files, JobFailed, Reply, Signatures


class Interface(msgspec.Struct, frozen=True):
    """How one gpu module's kernels are called."""

    # By target ID, for those that have the module.
    records: dict[str, ModuleRecord]
    in_source: Signatures
    # For each of them too.
    lowered: tuple[Signatures, ...]
    storage: tuple[Storage, ...]

    def functions(self, module: str) -> list[Function]:
        """Raises JobFailed."""
        records = self.records.values()
        layouts = {tuple((kernel.name, kernel.arguments) for kernel in each.kernels) for each in records}
        if len(layouts) > 1 or any(each != self.lowered[0] for each in self.lowered):
            message = f"the kernel arguments of '{module}' differ between targets, so no one header fits them"
            raise JobFailed(Failure((Diagnostic("error", message),)))
        return [
            Function(
                infos={target: record.kernels[number] for target, record in self.records.items()},
                first=self.in_source.get(kernel.name, ()),
                lowered=self.lowered[0][kernel.name],
                arguments=tuple(record.arguments[kernel.name] for record in records),
                storage=self.storage,
            )
            for number, kernel in enumerate(next(iter(records)).kernels)
        ]


class HeaderRecipe(Recipe[Files], frozen=True):
    prefix: Annotated[str, Part("name", "value")]
    namesakes: Annotated[tuple[str, ...], Part("the kernels of similar names")]
    bundles: Annotated[dict[str, Digest], Part("the bundle")]
    interfaces: Annotated[dict[str, Interface], Part("a signature", only_alone=True)]

    @property
    def kept(self) -> Kept:
        return "locally"

    def make(self, tools: Tools) -> Reply[Files]:
        functions = {module: interface.functions(module) for module, interface in self.interfaces.items()}
        bundles = {module: tools.read(self.bundles[module]) for module in functions}
        headers = write_headers(self.prefix, self.namesakes, bundles, functions)
        warnings = tuple(
            Diagnostic("warning", f"one header serves all targets of '{module}::{function.name}', but {each.text}")
            for module, own in functions.items()
            for function in own
            for each in differences(function)
            if not each.is_expected
        )
        reply = reply_of({f"{module}.h": text for module, text in headers.items()})
        return msgspec.structs.replace(reply, warnings=warnings)


class HeaderRule(OutputRule, frozen=True, eq=False, kw_only=True):
    summary = "C headers"

    bundle: BundleRule

    def recipe(self, known: Known) -> HeaderRecipe:
        builds = {target.id: target_record(target, known) for target in self.kernel.targets}
        lowered = [known.result(target.back_end.before).survey.modules for target in self.kernel.targets]
        first = self.kernel.targets[0]
        interfaces = {
            module: Interface(
                records={target: built.modules[module] for target, built in builds.items() if module in built.modules},
                in_source=_first_signatures(first, module, known),
                lowered=tuple(modules[module] for modules in lowered if module in modules),
                storage=tuple(_storage(built) for built in builds.values() if module in built.modules),
            )
            for module in builds[first.id].modules
        }
        return HeaderRecipe(self.folder, self.kernel.kernel.namesakes, self.bundle.by_module(known), interfaces)

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [f"{self.folder}/{module}.h" for module in modules]


def _storage(built: TargetRecord) -> Storage:
    return Storage(int(built.options.get("index-bitwidth", 64)), bool(built.options.get("pack-sub-byte")))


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
