"""Which of a kernel's targets start from the same text, and so can share stages."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from rocdl_build.digests import Digest
from rocdl_build.graph.rule import task_name
from rocdl_build.graph.written_source import GeneratorRule, TemplateRule, WrittenSourceRule, command_of, texts_of
from rocdl_build.plan.matrix import TargetPlan
from rocdl_build.spec import templates
from rocdl_build.spec.kernel import Kernel


class SourceGroup(msgspec.Struct, frozen=True):
    # As it is for these targets.
    kernel: Kernel
    plans: tuple[TargetPlan, ...]
    # For what they share: the kernel's folder or, if it has several groups, that of the group's first target.
    folder: str
    writer: WrittenSourceRule | None


def source_groups(kernel: Kernel, plans: Sequence[TargetPlan]) -> list[SourceGroup]:
    alike: dict[Kernel, list[TargetPlan]] = {}
    for plan in plans:
        alike.setdefault(kernel.for_target(plan.target), []).append(plan)
    found = [(own, *each) for own, own_plans in alike.items() for each in _by_text(own, own_plans)]
    return [_group(own, group, template, is_alone=len(found) == 1) for own, group, template in found]


def _by_text(kernel: Kernel, plans: Sequence[TargetPlan]) -> Iterator[tuple[tuple[TargetPlan, ...], Digest]]:
    """With each group, the digest of the template that it was made from."""
    template = ""
    texts: Sequence[object] = [None] * len(plans)
    if kernel.generator is not None:
        texts = [command_of(kernel.generator, plan) for plan in plans]
    elif templates.is_template(kernel.source):
        template, texts = texts_of(kernel.source, plans)
    texts = [(text, _reader_of(plan)) for text, plan in zip(texts, plans, strict=True)]
    for text in dict.fromkeys(texts):
        yield tuple(plan for plan, own in zip(plans, texts, strict=True) if own == text), template


def _reader_of(plan: TargetPlan) -> object:
    """A command that reads the source can make other IR of one text for each target."""
    first = plan.stages[0]
    return (first.actions[0].what, first.actions[0].inputs) if first.reads_source else None


def _group(kernel: Kernel, plans: tuple[TargetPlan, ...], template: Digest, is_alone: bool) -> SourceGroup:
    folder = kernel.name if is_alone else f"{kernel.name}/{plans[0].target.folder}"
    fields: dict[str, Any] = {"name": task_name("source", folder), "folder": folder, "parents": (), "plans": plans}
    writer: WrittenSourceRule | None = None
    if (generator := kernel.generator) is not None:
        if not is_alone:
            path = kernel.source.parent / plans[0].target.folder / kernel.source.name
            kernel = msgspec.structs.replace(kernel, source=path)
        command, inputs = command_of(generator, plans[0]), tuple(generator.inputs.values())
        writer = GeneratorRule(kernel=kernel, generator=generator, command=command, outside_inputs=inputs, **fields)
    elif templates.is_template(kernel.source):
        writer = TemplateRule(kernel=kernel, planned=template, inputs=(kernel.source,), **fields)
    return SourceGroup(kernel, plans, folder, writer)
