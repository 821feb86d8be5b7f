"""Turns one kernel's plans into rules, from its source to its code objects."""

from collections.abc import Sequence
from typing import Any

import msgspec

from rocdl_build.graph.codegen import BackEnd
from rocdl_build.graph.rule import Known, task_name
from rocdl_build.graph.source import INPUT_LABEL, SourceRule, names_input_stage
from rocdl_build.graph.source_groups import SourceGroup, source_groups
from rocdl_build.graph.stage import LastStageRule, StageRule
from rocdl_build.graph.written_source import GeneratorRule
from rocdl_build.plan import cuts
from rocdl_build.plan.matrix import TargetPlan
from rocdl_build.plan.stages import Stage
from rocdl_build.spec import shipped
from rocdl_build.spec.kernel import Kernel
from rocdl_build.spec.project import ProjectSpec


class TargetRules(msgspec.Struct, frozen=True, eq=False):
    """One kernel for one target."""

    kernel: Kernel
    plan: TargetPlan
    source: SourceRule
    # With those that other targets share, and with `last`.
    stages: tuple[StageRule, ...]
    last: LastStageRule

    @property
    def id(self) -> str:
        return self.plan.target.id

    @property
    def back_end(self) -> BackEnd:
        return self.last.back_end

    @property
    def from_source(self) -> tuple[SourceRule | StageRule, ...]:
        return (self.source, *self.stages)

    def which_steps_ran(self, known: Known) -> dict[str, bool]:
        """For the steps of the stages that are known: whether each found something to do."""
        verdicts: dict[str, bool] = {}
        for rule in filter(known.has, self.stages):
            ran = rule.steps_that_ran(known)
            verdicts |= {action.name: action.name in ran for action in rule.stage.actions}
        return verdicts


class KernelRules(msgspec.Struct, frozen=True, eq=False):
    kernel: Kernel
    # One for each group of targets that have the same text, links and pipeline. Most kernels have one.
    sources: tuple[SourceRule, ...]
    targets: tuple[TargetRules, ...]


def kernel_rules(kernel: Kernel, plans: Sequence[TargetPlan], project: ProjectSpec, dump: bool) -> KernelRules:
    sources = []
    targets: dict[TargetPlan, TargetRules] = {}
    for group in source_groups(kernel, plans):
        source = _source_rule(group)
        shared: dict[int, StageRule] = {}
        sources.append(source)
        for plan in group.plans:
            file_names = _file_names(source, project) if plan.has_line_tables else ()
            targets[plan] = _target_rules(source, plan, shared, dump, file_names)
    return KernelRules(kernel, tuple(sources), tuple(targets[plan] for plan in plans))


def _file_names(source: SourceRule, project: ProjectSpec) -> tuple[str, ...]:
    writer = source.writer
    own = writer.file if isinstance(writer, GeneratorRule) else project.name_of(source.kernel.source)
    return own, *map(project.name_of, source.libraries)


def _source_rule(group: SourceGroup) -> SourceRule:
    kernel, writer, first = group.kernel, group.writer, group.plans[0].stages[0]
    attach = (shipped.mlir_facts()["passes"]["attach-target"],)
    stages = _remaining(kernel, group.plans[0])
    will_attach = any(action.what == attach for stage in stages for action in stage.actions)
    return SourceRule(
        name=task_name("stage", f"{group.folder}/{INPUT_LABEL}"),
        folder=group.folder,
        parents=(writer,) if writer else (),
        inputs=kernel.link if writer else (kernel.source, *kernel.link),
        kernel=kernel,
        writer=writer,
        keep_targets=kernel.after is not None and not will_attach,
        reading=first if kernel.after is None and first.reads_source else None,
    )


def _remaining(kernel: Kernel, plan: TargetPlan) -> tuple[Stage, ...]:
    """The stages that the kernel's source has still to go through."""
    stages = tuple(stage for stage in plan.stages if not stage.reads_source)
    if kernel.after is None or names_input_stage(kernel.after):
        return stages
    return cuts.remaining(kernel.after, kernel.pipeline, stages)


def _target_rules(
    source: SourceRule, plan: TargetPlan, shared: dict[int, StageRule], dump: bool, file_names: tuple[str, ...]
) -> TargetRules:
    """`shared` has the rules that earlier targets made for their group, by the stage's number."""
    stages = _remaining(source.kernel, plan)
    if stages[0].starts_with_back_end:
        # The gpu modules are split off at the end of a stage, so the back end needs one before it.
        checked = Stage(
            stages[0].number - 1, "checked", (), shared=False, uses={}, starts_with_back_end=False, is_shipped=True
        )
        stages = (checked, *stages)
    rules: list[StageRule] = []
    back_end = None
    for stage, following in zip(stages, (*stages[1:], None), strict=True):
        if stage.shared and stage.number in shared:
            rules.append(shared[stage.number])
            continue
        if stage.starts_with_back_end:
            back_end = BackEnd(source, rules[-1], stage, plan)
        before = rules[-1] if rules else source
        folder = source.folder if stage.shared else f"{source.kernel.name}/{plan.target.folder}"
        fields: dict[str, Any] = {
            "folder": folder,
            "parents": (before,),
            "target_id": "" if stage.shared else plan.target.id,
            "source": source,
            "before": before,
            "stage": stage,
            "is_before_back_end": following is not None and following.starts_with_back_end,
            "back_end": back_end,
            "dump": dump,
            "file_names": file_names,
        }
        if following is None:
            last = LastStageRule(name=task_name("hsaco", folder), **fields)
            rules.append(last)
        else:
            rules.append(StageRule(name=task_name("stage", f"{folder}/{stage.label}"), **fields))
        if stage.shared:
            shared[stage.number] = rules[-1]
    return TargetRules(source.kernel, plan, source, tuple(rules), last)
