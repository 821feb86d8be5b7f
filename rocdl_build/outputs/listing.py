"""Assembly and LLVM IR, beside each code object."""

from collections.abc import Sequence
from typing import Annotated

from rocdl_build.digests import Digest
from rocdl_build.graph.codegen import BackEnd, ModuleRecipe, ModuleRule
from rocdl_build.graph.kernel import KernelRules
from rocdl_build.graph.recipe import Kept, Part, Recipe, Tools
from rocdl_build.graph.rule import Known, task_name
from rocdl_build.outputs._output import OutputRule
from rocdl_build.protocol import Files, Listing, ListingJob, Reply


class AssemblyRecipe(ModuleRecipe[Listing], frozen=True):
    def make(self, tools: Tools) -> Reply[Listing]:
        return tools.run(ListingJob(self.back_end_input(tools), "assembly", apart=self.apart))


class AssemblyRule(ModuleRule[Listing], frozen=True):
    def recipe(self, known: Known) -> ModuleRecipe[Listing]:
        return self.module_recipe(AssemblyRecipe, known)


class LlvmIrRecipe(ModuleRecipe[Listing], frozen=True):
    def make(self, tools: Tools) -> Reply[Listing]:
        return tools.run(ListingJob(self.back_end_input(tools), "llvm-ir", apart=self.apart))


class LlvmIrRule(ModuleRule[Listing], frozen=True):
    def recipe(self, known: Known) -> ModuleRecipe[Listing]:
        return self.module_recipe(LlvmIrRecipe, known)

    @property
    def back_end_run(self) -> None:
        return None


# By their keys in [output].
_RULES: dict[str, type[ModuleRule[Listing]]] = {"assembly": AssemblyRule, "llvm-ir": LlvmIrRule}
_SUFFIXES = {"assembly": ".s", "llvm-ir": ".ll"}


def module_listings(back_end: BackEnd, kind: str, known: Known) -> list[ModuleRule[Listing]]:
    return back_end.rules(_RULES[kind], kind, known)


class ListingRecipe(Recipe[Files], frozen=True):
    files: Annotated[dict[str, Digest], Part("{}", "changes")]
    kinds: Annotated[tuple[str, ...], Part("listings", "value")]

    @property
    def kept(self) -> Kept:
        return "nowhere"

    def make(self, tools: Tools) -> Reply[Files]:
        return Reply(Files(self.files))


class ListingRule(OutputRule, frozen=True, eq=False, kw_only=True):
    """Writes what the rules that it spawns have made, one for each gpu module and kind."""

    summary = "Assembly and LLVM IR"

    back_end: BackEnd
    kinds: tuple[str, ...]

    @property
    def spawns(self) -> bool:
        return True

    def spawn(self, known: Known) -> list[ModuleRule[Listing]]:
        return [rule for kind in self.kinds for rule in module_listings(self.back_end, kind, known)]

    def recipe(self, known: Known) -> ListingRecipe:
        files = {
            rule.module + _SUFFIXES[kind]: known.result(rule).text
            for kind in self.kinds
            for rule in module_listings(self.back_end, kind, known)
        }
        return ListingRecipe(files, self.kinds)

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [f"{self.folder}/{module}{_SUFFIXES[kind]}" for kind in self.kinds for module in modules]

    def depends_on(self, file: str) -> bool:
        return file.endswith(".hsaco")


def rules(kernel: KernelRules) -> list[ListingRule]:
    kinds = tuple(kind for kind in _RULES if kind in kernel.kernel.outputs)
    if not kinds:
        return []
    return [
        ListingRule(
            name=task_name("listing", target.last.folder),
            folder=target.last.folder,
            parents=(target.last,),
            target_id=target.id,
            kernel=kernel,
            back_end=target.back_end,
            kinds=kinds,
        )
        for target in kernel.targets
    ]
