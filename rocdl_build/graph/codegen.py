"""The rules that run LLVM's back end: one for each gpu module and target."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import msgspec

from rocdl_build.artifacts.soundness import Request, check_budget, find_unseen_spills, stack_finding
from rocdl_build.digests import Digest
from rocdl_build.errors import Diagnostic
from rocdl_build.files import shown
from rocdl_build.graph.recipe import Part, R, Recipe, Tools
from rocdl_build.graph.rule import Known, Read, Rule, task_name
from rocdl_build.graph.source import SourceRule
from rocdl_build.plan.matrix import TargetPlan
from rocdl_build.plan.stages import Stage
from rocdl_build.protocol import (
    LLVM_FLAGS,
    BackEndInput,
    BlameJob,
    CodegenJob,
    Compiled,
    Failure,
    JobFailed,
    Lowered,
    Reply,
    link_place,
    option_place,
)
from rocdl_build.spec.libraries import llvm_libraries
from rocdl_build.spec.origin import Origin


class ModuleRecipe(Recipe[R], frozen=True):
    """Keyed by the gpu module alone, so that no edit elsewhere in the source reaches it."""

    module: Annotated[Digest, Part("the gpu module")]
    request: Annotated[Request, Part("the target", only_alone=True)]
    options: Annotated[dict[str, str], Part("the back end's {}", "values")]
    libraries: Annotated[tuple[Digest, ...], Part("linked bitcode")]

    def back_end_input(self, tools: Tools) -> BackEndInput:
        libraries = tuple(map(tools.read, self.libraries))
        return BackEndInput(tools.read(self.module), self.request, self.options, libraries)


class CodegenRecipe(ModuleRecipe[Compiled], frozen=True):
    def make(self, tools: Tools) -> Reply[Compiled]:
        try:
            return tools.run(CodegenJob(self.back_end_input(tools), apart=self.apart))
        except JobFailed as error:
            raise self._at_its_op(error, tools) from None

    def _at_its_op(self, error: JobFailed, tools: Tools) -> JobFailed:
        """LLVM's failure, moved to the intrinsic that causes it, if one does."""
        words = tuple(item.message for item in error.diagnostics if item.severity == "error")
        if error.failure.cause != "crash" and not any(line.startswith("LLVM") for line in words):
            return error
        job = BlameJob(tools.read(self.module), self.request.chip, self.request.wave_size, "\n".join(words))
        try:
            blamed = tools.run(job).result
        except JobFailed:
            return error
        if not blamed.symbol:
            return _with_way_out(error) if error.failure.cause == "crash" else error
        if blamed.is_elsewhere:
            return JobFailed(Failure((Diagnostic("error", blamed.message, f"@{blamed.symbol}"),)))
        diagnostic = Diagnostic("error", blamed.message, f"@{blamed.symbol}", notes=words[:1])
        return JobFailed(Failure((diagnostic,), error.failure.cause), error.job)


def _with_way_out(error: JobFailed) -> JobFailed:
    note = "this is in LLVM's back end; if the kernel is valid, another opt-level may avoid it"
    diagnostics = tuple(msgspec.structs.replace(item, notes=(*item.notes, note)) for item in error.diagnostics)
    return JobFailed(Failure(diagnostics, error.failure.cause), error.job)


class BackEnd(msgspec.Struct, frozen=True, eq=False):
    """One target's use of the back end."""

    source: SourceRule
    # The stage before it, which splits off the gpu modules.
    before: Rule[Lowered]
    # The stage that starts with it.
    stage: Stage
    plan: TargetPlan
    # By the gpu modules' names. They are asked for many times.
    _codegen_rules: dict[tuple[str, ...], list["ModuleRule[Compiled]"]] = {}

    @property
    def folder(self) -> str:
        return f"{self.source.kernel.name}/{self.plan.target.folder}"

    @property
    def linked(self) -> tuple[Path, ...]:
        return llvm_libraries(self.source.kernel.link)

    def origin_of(self, option: str) -> Origin:
        """Where the user set it, or else the back end's step."""
        kernel = self.source.kernel
        layers = [layer for layer in kernel.layers if option in layer.options and layer.applies_to(self.plan.target)]
        step = kernel.pipeline.steps[self.stage.actions[0].name]
        return layers[-1].options[option].origin if layers else step.origins.get("with.opts", kernel.pipeline.origin)

    def rules(self, kind: type["ModuleRule[R]"], group: str, known: Known) -> list["ModuleRule[R]"]:
        """One of this kind for each gpu module."""
        modules = known.result(self.before).device_modules
        return [
            kind(
                name=task_name(group, f"{self.folder}/{module}"),
                # All that it can leave there is a reproducer, and each module needs a place for its own.
                folder=self.folder if len(modules) == 1 else f"{self.folder}/{module}.crash",
                parents=(self.before,),
                inputs=self.linked,
                target_id=self.plan.target.id,
                back_end=self,
                module=module,
            )
            for module in modules
        ]

    def codegen_rules(self, known: Known) -> list["ModuleRule[Compiled]"]:
        modules = tuple(known.result(self.before).device_modules)
        if modules not in self._codegen_rules:
            self._codegen_rules[modules] = self.rules(CodegenRule, "codegen", known)
        return self._codegen_rules[modules]

    def compiled(self, known: Known) -> dict[str, Compiled]:
        """By gpu module."""
        return {rule.module: known.result(rule) for rule in self.codegen_rules(known)}

    def by_symbol(self, module: str, diagnostics: Iterable[Diagnostic], known: Known) -> Iterator[Diagnostic]:
        """Turns "@function" into that function's place, and a worker's name for a linked file into the user's."""
        device = known.result(self.before).device_modules[module]
        linked = {link_place(position): shown(path) for position, path in enumerate(self.linked)}
        for item in diagnostics:
            if item.file in linked:
                yield msgspec.structs.replace(item, file=linked[item.file])
            else:
                file, line, column = device.symbols.get(item.file.removeprefix("@"), device.place)
                yield msgspec.structs.replace(item, file=file, line=line, column=column)

    def review(self, known: Known) -> Iterator[Diagnostic]:
        """What the kernels use, against the budget."""
        for module, built in self.compiled(known).items():
            yield from self.by_symbol(module, check_budget(built.kernels, self.plan.budget), known)
            yield from self.by_symbol(module, find_unseen_spills(built.kernels, built.helpers, self.plan.budget), known)
            causes = known.result(self.before).device_modules[module].stack_causes
            for kernel in built.kernels:
                if kernel.unbounded_stack and (cause := causes.get(kernel.name)):
                    file, line, column = cause.place
                    finding = stack_finding(kernel, cause.what, self.plan.budget)
                    yield msgspec.structs.replace(finding, file=file, line=line, column=column)
                elif kernel.unbounded_stack:
                    finding = stack_finding(kernel, "a function that it calls", self.plan.budget)
                    yield from self.by_symbol(module, [finding], known)


class ModuleRule(Rule[R], frozen=True, eq=False, kw_only=True):
    """A rule that gives one gpu module to the back end."""

    back_end: BackEnd
    module: str

    def module_recipe(self, kind: type[ModuleRecipe[R]], known: Known) -> ModuleRecipe[R]:
        before, stage = known.result(self.back_end.before), self.back_end.stage
        target, values = self.back_end.plan.target, self.back_end.plan.values
        request = Request(
            chip=target.chip.name,
            switches=target.switches,
            wave_size=values["wave-size"],
            lds_bytes=target.chip.lds_bytes,
            kernels=tuple(before.survey.modules[self.module]),
            abi=int(values["abi"]) if str(values.get("abi")).isdecimal() else 0,
        )
        return kind(
            module=before.device_modules[self.module].ir,
            request=request,
            options=stage.actions[0].pass_options,
            libraries=tuple(map(known.input_digest, self.inputs)),
            apart=before.survey.leaves_state,
        )

    def depends_on(self, file: str) -> bool:
        return False  # the stage file has the host code and the other modules too

    def locate(self, diagnostics: Iterable[Diagnostic], known: Known, read: Read) -> list[Diagnostic]:
        back_end = self.back_end
        items, flags = list(diagnostics), option_place(LLVM_FLAGS)
        of_code = [item for item in items if item.file != flags]
        located = back_end.source.locate(back_end.by_symbol(self.module, of_code, known), known, read)
        located += [back_end.origin_of(LLVM_FLAGS).warning(item.message) for item in items if item.file == flags]
        return [
            msgspec.structs.replace(item, stage=back_end.stage.label, targets=(self.target_id,)) for item in located
        ]

    @property
    def back_end_run(self) -> tuple[str, str] | None:
        return self.back_end.folder, self.module


class CodegenRule(ModuleRule[Compiled], frozen=True):
    def recipe(self, known: Known) -> ModuleRecipe[Compiled]:
        return self.module_recipe(CodegenRecipe, known)
