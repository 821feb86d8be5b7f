"""Spares a build the tasks of the kernels that its process remembers as up to date."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from rocdl_build.build.memory import Settled, signature_of
from rocdl_build.build.run import Build
from rocdl_build.graph.graph import kernel_of
from rocdl_build.graph.rule import AnyRule


@contextlib.contextmanager
def recalled(build: Build, rules: Sequence[AnyRule], state_file: Path) -> Iterator[Sequence[AnyRule]]:
    """Gives the rules that are left to run, and afterwards remembers how they ended. The folder must be locked."""
    memory, graph, known = build.services.options.memory, build.graph, build.known
    if memory is None:
        yield rules
        return
    memory.begin(build.setting, memory.digests.of(str(state_file)), {each.name for each in build.project.kernels})
    names = {kernel_of(rule) for rule in rules} & graph.kernels.keys()
    signatures = {name: signature_of(graph.kernels[name], graph.by_kernel[name], known) for name in names}
    settled = {name: each for name in names if (each := memory.recall(name, signatures[name], build.folder))}
    for rule in rules:
        if (each := settled.get(kernel_of(rule))) and rule.name in each.outcomes:
            build.adopt(rule, each.outcomes)
    if graph.manifest in rules:
        known.records = {name: each.record for name, each in settled.items()}
        outcome = memory.recall_manifest([settled[name] for name in graph.kernels if name in settled], build.folder)
        if outcome and len(settled) == len(graph.kernels):
            build.adopt(graph.manifest, {graph.manifest.name: outcome})
    yield [rule for rule in rules if not known.has(rule)]
    for name in names - settled.keys():
        own = graph.by_kernel[name]
        if (signature := signatures[name]) is not None and all(map(known.has, own)):
            outcomes = {each.name: known.by_name[each.name] for rule in own for each in (*rule.spawn(known), rule)}
            settled[name] = Settled(signature, outcomes, graph.manifest.record(graph.kernels[name], known))
    if known.has(graph.manifest) and len(settled) == len(graph.kernels):
        memory.keep_manifest([settled[name] for name in graph.kernels], known.by_name[graph.manifest.name])
    memory.end(memory.digests.of(str(state_file)), settled)
