"""The rule that normalises a source. An edit that changes no op ends here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from rocdl_build.artifacts import layout
from rocdl_build.digests import Digest
from rocdl_build.errors import Diagnostic
from rocdl_build.files import shown
from rocdl_build.graph.recipe import Part, Recipe, Tools
from rocdl_build.graph.rule import Known, Read, Rule
from rocdl_build.places import place_in_source
from rocdl_build.protocol import NORMALISED, SOURCE, Failure, JobFailed, Parsed, ParseJob, Reply
from rocdl_build.spec.libraries import llvm_libraries, mlir_libraries
from rocdl_build.spec.parts import parts_in
from rocdl_build.spec.project import Kernel

STAGE_SUMMARY = "Intermediate .mlir files"
INPUT_LABEL = NORMALISED.removesuffix(".mlir")


class SourceRecipe(Recipe[Parsed], frozen=True):
    source: Annotated[Digest, Part("the source")]
    part: Annotated[int | None, Part("part", "value")]
    # As planned. 0 for a source that is one input.
    part_count: Annotated[int, Part("the number of parts", "value")]
    frontend: Annotated[str, Part("frontend", "value")]
    keep_targets: Annotated[bool, Part("keep-targets", "value")]
    merged: Annotated[tuple[Digest, ...], Part("the list of libraries", only_alone=True)]
    # The same by file name, so that `explain` can say which one changed.
    merged_by_name: Annotated[dict[str, Digest], Part("the library {}", "changes", in_key=False)]
    # Here so that all of a kernel's files are in place before any of its work starts.
    libraries: Annotated[tuple[Digest, ...], Part("linked bitcode", in_key=False)]

    def make(self, tools: Tools) -> Reply[Parsed]:
        source = tools.read(self.source)
        # A doit task may have written it since. The folders are named by then, so a new part would be left out.
        if len(parts_in(source)) != self.part_count:
            message = "the file's `// -----` parts have changed since this build began; build again"
            raise JobFailed(Failure((Diagnostic("error", message, SOURCE),)))
        return tools.run(
            ParseJob(source, self.frontend, self.keep_targets, self.part, tuple(map(tools.read, self.merged)))
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class SourceRule(Rule[Parsed]):
    summary = STAGE_SUMMARY
    label = INPUT_LABEL

    kernel: Kernel
    # The source is a stage file whose targets are attached already.
    keep_targets: bool

    def recipe(self, known: Known) -> SourceRecipe:
        return SourceRecipe(
            source=known.input_digest(self.kernel.source),
            part=self.kernel.part.number if self.kernel.part else None,
            part_count=self.kernel.part.count if self.kernel.part else 0,
            frontend=self.kernel.pipeline.frontend if self.kernel.after is None else "mlir",
            keep_targets=self.keep_targets,
            merged=tuple(map(known.input_digest, self.libraries)),
            merged_by_name={path.name: known.input_digest(path) for path in self.libraries},
            libraries=tuple(map(known.input_digest, llvm_libraries(self.kernel.link))),
        )

    @property
    def libraries(self) -> tuple[Path, ...]:
        return mlir_libraries(self.kernel.link)

    @property
    def stage_file(self) -> str:
        return f"{self.folder}/{NORMALISED}"

    def files(self, result: Parsed, known: Known) -> dict[str, Digest]:
        return {self.stage_file: result.ir, layout.places_file(self.folder): result.places}

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [self.stage_file]

    def locate(self, diagnostics: Iterable[Diagnostic], known: Known, read: Read) -> list[Diagnostic]:
        items = list(diagnostics)
        has_places = known.has(self) and any(item.file == NORMALISED for item in items)
        source, part = shown(self.kernel.source), self.kernel.part
        places = read(known.result(self).places) if has_places else b"{}"
        located = place_in_source(items, source, places, [*map(shown, self.libraries)])
        # What is said of a whole part points at its start.
        return [
            msgspec.structs.replace(item, line=part.line) if part and (item.file, item.line) == (source, 0) else item
            for item in located
        ]


def names_input_stage(name: str) -> bool:
    return name.removesuffix(".mlir") in ("input", "0", "00", INPUT_LABEL)
