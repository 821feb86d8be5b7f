"""The rule for one stage of a pipeline. A target's last one also writes its code objects."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

import msgspec

from rocdl_build.artifacts import layout
from rocdl_build.digests import Digest, digest
from rocdl_build.errors import Diagnostic
from rocdl_build.graph import step_files
from rocdl_build.graph.codegen import BackEnd
from rocdl_build.graph.recipe import Part, Recipe, Tools
from rocdl_build.graph.rule import AnyRule, Known, Read, Rule, task_name
from rocdl_build.graph.source import STAGE_SUMMARY, SourceRule
from rocdl_build.plan import cuts
from rocdl_build.plan.action import Action
from rocdl_build.plan.stages import Stage
from rocdl_build.protocol import Lowered, Parsed, Reply, SourceLines, StageJob
from rocdl_build.spec import shipped
from rocdl_build.spec.formats import Value
from rocdl_build.spec.step_files import StepFiles


class StageRecipe(Recipe[Lowered], frozen=True):
    not_parts = ("apart", "found", "actions")

    found: tuple[StepFiles, ...]
    actions: tuple[Action, ...]
    # The steps have these two filled in. They are here so that `explain` can name what changed.
    options: Annotated[dict[str, Value], Part("{}", "values", in_key=False)]
    scripts: Annotated[dict[str, Digest], Part("{}", "changes", in_key=False)]
    actions_key: Annotated[Digest, Part("the steps", only_alone=True)]
    step_files: Annotated[dict[str, Digest], Part("{}", "changes")]
    ir: Annotated[Digest, Part("its input")]
    binaries: Annotated[dict[str, Digest] | None, Part("a code object")]
    kernels: Annotated[tuple[str, ...] | None, Part("what goes to the back end", only_alone=True)]
    # Parsed.places and SourceLines.files. Only with `debug`, so that otherwise an edit that moves lines ends earlier.
    places: Annotated[Digest | None, Part("the source's lines")]
    file_names: Annotated[tuple[str, ...], Part("the names in the line tables", "value")]
    # The host code must be lowered by the stage's end.
    is_last: Annotated[bool, Part("last stage", "value", only_alone=True)]
    dump: Annotated[bool, Part("dump-passes", "value")]
    budget: Annotated[dict[str, int], Part("budget.{}", "values", in_key=False)]

    def make(self, tools: Tools) -> Reply[Lowered]:
        binaries = None
        if self.binaries is not None:
            binaries = {module: tools.read(binary) for module, binary in self.binaries.items()}
        job = StageJob(
            ir=tools.read(self.ir),
            actions=self.actions,
            binaries=binaries,
            kernels=self.kernels,
            is_last=self.is_last,
            dump=self.dump,
            surroundings=step_files.surroundings(self.found, self.step_files, tools),
            lines=SourceLines(tools.read(self.places), self.file_names) if self.places else None,
            apart=self.apart,
        )
        return tools.run(job)


class StageRule(Rule[Lowered], frozen=True, eq=False, kw_only=True):
    summary = STAGE_SUMMARY

    source: SourceRule
    before: Rule[Parsed | Lowered]
    stage: Stage
    is_before_back_end: bool
    # Set from the stage that starts with the back end on.
    back_end: BackEnd | None
    dump: bool
    # For line tables: what to call the source and its libraries. Empty without `debug`.
    file_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "inputs", step_files.copied(self.stage.files))
        msgspec.structs.force_setattr(self, "outside_inputs", step_files.in_place(self.stage.files))

    def check_inputs(self) -> None:
        for files in self.stage.files:
            files.check()

    def cut_short(self, step: str) -> "StageRule":
        """A rule that stops after one of the steps. It has a file of its own, and leaves out the stage's checks."""
        stage = cuts.up_to(self.stage, step)
        fields = msgspec.structs.asdict(self)
        fields.update(name=task_name("stage", f"{self.folder}/{stage.label}"), stage=stage, is_before_back_end=False)
        return StageRule(**fields)

    @property
    def label(self) -> str:
        return self.stage.label

    @property
    def stage_file(self) -> str:
        return f"{self.folder}/{self.label}.mlir"

    @property
    def spawns(self) -> bool:
        return self.stage.starts_with_back_end

    def spawn(self, known: Known) -> Sequence[AnyRule]:
        return self.back_end.codegen_rules(known) if self.back_end and self.spawns else ()

    def recipe(self, known: Known) -> StageRecipe:
        before = known.result(self.before)
        actions, binaries, kernels = self.stage.job_actions, None, None
        if self.back_end and self.stage.starts_with_back_end:
            binaries = {module: built.binary for module, built in self.back_end.compiled(known).items()}
        if self.is_before_back_end:
            kernels = tuple(name for names in known.result(self.source).survey.modules.values() for name in names)
        file_names = self.file_names if self.is_before_back_end else ()
        return StageRecipe(
            found=self.stage.files,
            options=self.stage.uses,
            scripts={action.what[0]: digest(action.script.encode()) for action in actions if action.script},
            actions=actions,
            actions_key=self.stage.job_actions_key,
            step_files=step_files.digests(self.stage.files, known),
            ir=before.ir,
            binaries=binaries,
            kernels=kernels,
            places=known.result(self.source).places if file_names else None,
            file_names=file_names,
            is_last=False,
            dump=self.dump,
            budget={},
            apart=before.survey.leaves_state or not self.stage.is_shipped,
        )

    def steps_that_ran(self, known: Known) -> tuple[str, ...]:
        back_end = (self.stage.actions[0].name,) if self.stage.starts_with_back_end else ()
        return back_end + known.result(self).ran

    def files(self, result: Lowered, known: Known) -> dict[str, Digest]:
        files = {self.stage_file: result.text}
        for number, (step, dump) in enumerate(zip(result.ran, result.dumps, strict=False), 1):
            files[f"{self.folder}/{self.label}.passes/{number:02}-{step}.mlir"] = dump
        return files

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [self.stage_file]

    def locate(self, diagnostics: Iterable[Diagnostic], known: Known, read: Read) -> list[Diagnostic]:
        targets = (self.target_id,) if self.target_id else ()
        located = [self._with_way_out(item, known) for item in self.source.locate(diagnostics, known, read)]
        return [msgspec.structs.replace(item, stage=self.label, targets=targets or item.targets) for item in located]

    def _with_way_out(self, item: Diagnostic, known: Known) -> Diagnostic:
        """For an error in a source that has no kernel, where another pipeline would make some."""
        portable, source = shipped.mlir_facts()["portable"], known.result(self.source).survey
        if item.severity != "error" or not source.has_portable_code or portable["step"] in self.stage.order:
            return item
        if source.modules or source.has_more_modules or known.result(self.before).survey.modules:
            return item
        way_out = (
            f'`pipeline = "{portable["pipeline"]}"` (or --pipeline) makes kernels of tensor ops and parallel loops'
        )
        return msgspec.structs.replace(item, message=f"{item.message}; {way_out}")


class LastStageRule(StageRule, frozen=True, eq=False, kw_only=True):
    """Code objects appear only with it, when every check has passed."""

    summary = "Code objects, by kernel and target"

    back_end: BackEnd

    def recipe(self, known: Known) -> StageRecipe:
        plan = self.back_end.plan
        return msgspec.structs.replace(super().recipe(known), is_last=not plan.is_device_only, budget=dict(plan.budget))

    def code_object_file(self, module: str) -> str:
        return f"{self.folder}/{module}.hsaco"

    def files(self, result: Lowered, known: Known) -> dict[str, Digest]:
        files = super().files(result, known)
        for module, built in self.back_end.compiled(known).items():
            files[self.code_object_file(module)] = built.code_object
            if built.other_format is not None:
                files[self._other_format_file(module)] = built.other_format
        return files | {layout.device_ir_file(self.folder): known.result(self.back_end.before).ir}

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [self.stage_file, *map(self.code_object_file, modules)]

    def _other_format_file(self, module: str) -> str:
        suffix = shipped.mlir_facts()["other-formats"][self.back_end.stage.actions[0].options["format"]]
        return f"{self.folder}/{module}{suffix}"

    def review(self, known: Known) -> Iterator[Diagnostic]:
        return self.back_end.review(known)
