"""What rules gave."""

from pathlib import Path
from typing import cast

import msgspec

from rocdl_build.artifacts.manifest import KernelRecord
from rocdl_build.build.inputs import Inputs
from rocdl_build.digests import Digest
from rocdl_build.errors import Diagnostic
from rocdl_build.graph.recipe import Fingerprint, R
from rocdl_build.graph.rule import AnyRule, Rule
from rocdl_build.protocol import AnyResult


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """Small enough for doit's state file."""

    recipe: Fingerprint
    toolchain: Digest
    key: Digest
    result: AnyResult
    # The content that the cache holds under `key`.
    blobs: tuple[Digest, ...]
    files: dict[str, Digest]
    warnings: tuple[Diagnostic, ...] = ()
    seconds: float = 0.0
    # The remote cache that the result went to.
    uploaded_to: str = ""
    # Why the task last ran, and in which build.
    reasons: tuple[str, ...] = ()
    build: int = 0


class Outcomes:
    """What a build has found out so far: the `Known` that rules are given."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.by_name: dict[str, Outcome] = {}
        # For the manifest, by kernel: those that need not be worked out again.
        self.records: dict[str, KernelRecord] = {}

    def has(self, rule: AnyRule) -> bool:
        return rule.name in self.by_name

    def result(self, rule: Rule[R]) -> R:
        return cast(R, self.by_name[rule.name].result)

    def files(self, rule: AnyRule) -> dict[str, Digest]:
        return self.by_name[rule.name].files

    def input_digest(self, path: Path) -> Digest:
        return self.inputs.digest(path)

    def outside_digest(self, path: Path) -> Digest:
        return self.inputs.outside_digest(path)

    def read_input(self, path: Path) -> bytes:
        return self.inputs.read(path)

    def can_read(self, path: Path) -> bool:
        return self.inputs.can_read(path)

    def is_ready_for(self, rule: AnyRule) -> bool:
        return all(map(self.has, rule.parents)) and all(map(self.has, rule.spawn(self)))
