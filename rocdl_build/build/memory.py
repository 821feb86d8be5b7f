"""What a process that builds one project many times keeps between builds.

It holds no belief about the user's files. Each build reads them again, and so needs no file watcher to be right.
"""

from collections.abc import Iterator, Mapping, Sequence

import msgspec

from rocdl_build.artifacts.manifest import KernelRecord
from rocdl_build.build.folder import BuildFolder
from rocdl_build.build.outcomes import Outcome, Outcomes
from rocdl_build.errors import BuildError, ConfigError
from rocdl_build.graph.kernel import KernelRules
from rocdl_build.graph.rule import AnyRule
from rocdl_build.spec.kernel import Kernel
from rocdl_build.stamps import StampedDigests

Signature = list[object]
# The plans stand for the layers, the writer's recipe for the generator, and the further sources for the others.
_KERNEL_FIELDS = [name for name in Kernel.__struct_fields__ if name not in ("layers", "generator", "others")]


class Settled(msgspec.Struct, frozen=True, eq=False):
    """A kernel whose rules all succeeded."""

    signature: Signature
    # With those of its spawned rules.
    outcomes: dict[str, Outcome]
    record: KernelRecord


class Memory:
    def __init__(self, own_identity: str) -> None:
        self.own_identity = own_identity
        self.digests = StampedDigests()
        self._settled: dict[str, Settled] = {}
        # With the kernels that it was made from.
        self._manifest: tuple[list[Settled], Outcome] | None = None
        self._setting: object = None
        self._state: object = None

    def begin(self, setting: object, state: object, kernels: set[str]) -> None:
        """`setting` is what holds for all rules. `state` tells whether doit's state is as the last build left it."""
        if setting != self._setting or self._settled.keys() - kernels:
            self.digests.clear()  # or it would grow with every file that there ever was
        if (setting, state) != (self._setting, self._state):
            self._settled, self._manifest = {}, None
        self._settled = {name: each for name, each in self._settled.items() if name in kernels}
        self._setting, self._state = setting, None

    def recall(self, kernel: str, signature: Signature | None, folder: BuildFolder) -> Settled | None:
        """Only if each of the kernel's rules would be found up to date."""
        settled = self._settled.pop(kernel, None)
        if settled is None or settled.signature != signature:
            return None
        if any(any(folder.damaged(outcome.files)) for outcome in settled.outcomes.values()):
            return None
        self._settled[kernel] = settled
        return settled

    def recall_manifest(self, kernels: list[Settled], folder: BuildFolder) -> Outcome | None:
        last, self._manifest = self._manifest, None
        if last is None or last[0] != kernels or folder.needs_sweep or any(folder.damaged(last[1].files)):
            return None
        return last[1]

    def keep_manifest(self, kernels: list[Settled], outcome: Outcome) -> None:
        self._manifest = kernels, outcome

    def end(self, state: object, settled: Mapping[str, Settled]) -> None:
        self._state = state
        self._settled |= settled


def signature_of(kernel: KernelRules, rules: Sequence[AnyRule], known: Outcomes) -> Signature | None:
    """All that the recipes of a kernel's rules follow from. None if an input cannot be read."""
    try:
        return list(_parts(kernel, rules, known))
    except (ConfigError, BuildError):
        return None


def _parts(kernel: KernelRules, rules: Sequence[AnyRule], known: Outcomes) -> Iterator[object]:
    # Equal plans, and equal pipelines, are one object for as long as one of them is held.
    yield [(target.plan, target.source.name) for target in kernel.targets]
    for source in kernel.sources:
        yield [getattr(source.kernel, name) for name in _KERNEL_FIELDS]
        yield source.writer and source.writer.recipe(known).fingerprint()
    for rule in rules:
        for path in rule.outside_inputs:
            if not known.outside_digest(path):
                raise BuildError([])
        yield (
            rule.name,
            [(path, known.input_digest(path)) for path in rule.inputs],
            [(path, known.outside_digest(path)) for path in rule.outside_inputs],
        )
