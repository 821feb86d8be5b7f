"""A kernel: a source, or one part or variant of it."""

import fnmatch
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from rocdl_build.spec import chips
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.parts import Part
from rocdl_build.spec.pipeline import Pipeline
from rocdl_build.spec.settings import Layer

# In a kernel's folder: what its template or its generator gave.
WRITTEN_SOURCE = "source.mlir"


class Generator(msgspec.Struct, frozen=True, eq=False):
    """A command whose standard output is the source."""

    # Each word is a template.
    command: tuple[str, ...]
    # By their paths from `folder`, in which it runs.
    inputs: Mapping[str, Path]
    folder: Path
    origin: Origin


class Kernel(msgspec.Struct, frozen=True, eq=False):
    # Its folder.
    name: str
    # With a generator, where its output goes.
    source: Path
    pipeline: Pipeline
    targets: tuple[chips.Target, ...]
    layers: tuple[Layer, ...]
    link: tuple[Path, ...]
    outputs: frozenset[str]
    # What `--kernel` can call it: the source's name, and that with each further part of the variant's.
    selectors: tuple[str, ...]
    # The stage that `source` is the result of, when it is a stage file.
    after: str | None = None
    # Set if the source holds several inputs.
    part: Part | None = None
    generator: Generator | None = None
    # For the targets whose source, generator, pipeline or links are not those of the first.
    others: Mapping[chips.Target, "Kernel"] = {}
    # The prefixes in other kernels' headers that its own must keep clear of.
    namesakes: tuple[str, ...] = ()

    @property
    def variant_of(self) -> str | None:
        plain = self.selectors[1 if self.part else 0]
        return None if plain == self.name else plain

    def for_target(self, target: chips.Target) -> "Kernel":
        return self.others.get(target, self)


def is_selected(selectors: Sequence[str], wanted: str) -> bool:
    """`wanted` is one of a kernel's selectors, or a glob."""
    return wanted in selectors or bool(fnmatch.filter(selectors, wanted))
