"""An offload bundle of all targets, for each gpu module."""

from collections.abc import Sequence
from typing import Annotated

from rocdl_build.artifacts.bundle import index_size, write_bundle
from rocdl_build.digests import Digest
from rocdl_build.errors import ConfigError, Diagnostic
from rocdl_build.files import shown
from rocdl_build.graph.kernel import KernelRules
from rocdl_build.graph.recipe import Kept, Part, Recipe, Tools
from rocdl_build.graph.rule import Known, task_name
from rocdl_build.outputs._output import OutputRule, reply_of
from rocdl_build.protocol import Failure, Files, JobFailed, Reply
from rocdl_build.spec import rocm
from rocdl_build.spec.kernel import Kernel

SUFFIX = ".hipfb"


class BundleRecipe(Recipe[Files], frozen=True):
    # By target ID, then by gpu module.
    code_objects: Annotated[dict[str, dict[str, Digest]], Part("the code for {}", "changes")]
    compress: Annotated[bool, Part("compress", "value")]
    is_written: Annotated[bool, Part("bundle", "value", in_key=False)]
    has_several_sources: Annotated[bool, Part("the sources", only_alone=True)]

    @property
    def kept(self) -> Kept:
        # Compressed ones are shared, so that machines with different versions of zstd agree.
        return "everywhere" if self.compress else "locally"

    def make(self, tools: Tools) -> Reply[Files]:
        if self.has_several_sources:
            _require_the_same_modules(self.code_objects)
        by_module: dict[str, dict[str, bytes]] = {}
        for target, modules in self.code_objects.items():
            for module, code_object in modules.items():
                by_module.setdefault(module, {})[target] = tools.read(code_object)
        return reply_of({module + SUFFIX: write_bundle(built, self.compress) for module, built in by_module.items()})


class BundleRule(OutputRule, frozen=True, eq=False, kw_only=True):
    """Other outputs embed the bundles, so they are made even when they are not written."""

    summary = "Offload bundles"

    @property
    def is_written(self) -> bool:
        return "bundle" in self.kernel.kernel.outputs

    def recipe(self, known: Known) -> BundleRecipe:
        code_objects = {
            target.id: {module: built.code_object for module, built in target.back_end.compiled(known).items()}
            for target in self.kernel.targets
        }
        compress = "compress" in self.kernel.kernel.outputs
        return BundleRecipe(code_objects, compress, self.is_written, len(self.kernel.sources) > 1)

    def by_module(self, known: Known) -> dict[str, Digest]:
        return {name.removesuffix(SUFFIX): bundle for name, bundle in known.result(self).files.items()}

    def files(self, result: Files, known: Known) -> dict[str, Digest]:
        return super().files(result, known) if self.is_written else {}

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [f"{self.folder}/{module}{SUFFIX}" for module in modules] if self.is_written else []

    def depends_on(self, file: str) -> bool:
        return file.endswith(".hsaco")


def _require_the_same_modules(code_objects: dict[str, dict[str, Digest]]) -> None:
    """Or a bundle would lack some of the kernel's targets."""
    (first, modules), *others = code_objects.items()
    for target, own in others:
        if own.keys() != modules.keys():
            differs = f"{first} has the gpu modules {sorted(modules)}, and {target} has {sorted(own)}"
            raise JobFailed(Failure((Diagnostic("error", f"{differs}; give them the same names for one bundle"),)))


def _require_a_short_index(kernel: Kernel) -> None:
    size, most = index_size(target.id for target in kernel.targets), rocm.facts()["bundle-index-bytes"]
    if size > most and "compress" not in kernel.outputs:
        cause = f"a bundle of {len(kernel.targets)} targets has an index of {size} bytes, and HIP reads only {most}"
        raise ConfigError(f"{cause}; name fewer, compress it, or turn bundles off", shown(kernel.source))


def bundle_rule(kernel: KernelRules) -> BundleRule:
    _require_a_short_index(kernel.kernel)
    folder, lasts = kernel.kernel.name, tuple(target.last for target in kernel.targets)
    return BundleRule(name=task_name("bundle", folder), folder=folder, parents=lasts, kernel=kernel)


def rules(kernel: KernelRules) -> list[BundleRule]:
    return [bundle_rule(kernel)] if "bundle" in kernel.kernel.outputs else []
