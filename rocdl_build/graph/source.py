"""The rule that normalises a source. An edit that changes no op ends here."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from rocdl_build.artifacts import layout
from rocdl_build.digests import Digest
from rocdl_build.errors import Diagnostic
from rocdl_build.files import shown
from rocdl_build.graph import step_files
from rocdl_build.graph.recipe import Part, Recipe, Tools
from rocdl_build.graph.rule import Known, Read, Rule
from rocdl_build.graph.template_places import moved_diagnostics, moved_reply
from rocdl_build.graph.written_source import WrittenSourceRule
from rocdl_build.places import place_in_source
from rocdl_build.plan.action import Action
from rocdl_build.plan.stages import Stage
from rocdl_build.protocol import NORMALISED, SOURCE, Failure, JobFailed, Parsed, ParseJob, Reader, Reply
from rocdl_build.spec import shipped
from rocdl_build.spec.kernel import Kernel
from rocdl_build.spec.libraries import llvm_libraries, mlir_libraries
from rocdl_build.spec.parts import BYTECODE_MAGIC, parts_in
from rocdl_build.spec.step_files import StepFiles

STAGE_SUMMARY = "Intermediate .mlir files"
INPUT_LABEL = NORMALISED.removesuffix(".mlir")


class SourceRecipe(Recipe[Parsed], frozen=True):
    not_parts = ("apart", "found")

    source: Annotated[Digest, Part("the source")]
    # See Written.lines. Only a template's result has them.
    lines: Annotated[Digest | None, Part("the template's lines", only_alone=True)]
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
    reader: Annotated[Action | None, Part("the command that reads it")]
    step_files: Annotated[dict[str, Digest], Part("{}", "changes")]
    found: tuple[StepFiles, ...]

    def make(self, tools: Tools) -> Reply[Parsed]:
        source = tools.read(self.source)
        # A doit task may have written it since. The folders are named by then, so a new part would be left out.
        if len(parts_in(source)) != self.part_count:
            message = "the file's `// -----` parts have changed since this build began; build again"
            raise JobFailed(Failure((Diagnostic("error", message, SOURCE),)))
        surroundings = step_files.surroundings(self.found, self.step_files, tools)
        reader = Reader(self.reader, surroundings[self.reader.name]) if self.reader else None
        merged = tuple(map(tools.read, self.merged))
        apart = bool(reader) or self.frontend != "mlir" or any(map(_may_leave_state, (source, *merged)))
        job = ParseJob(source, self.frontend, self.keep_targets, self.part, merged, reader, apart=apart)
        if self.lines is None:
            return tools.run(job)
        lines = msgspec.json.decode(tools.read(self.lines), type=list[tuple[int, int]])
        try:
            return moved_reply(tools.run(job), lines)
        except JobFailed as error:
            failure = msgspec.structs.replace(error.failure, diagnostics=moved_diagnostics(error.diagnostics, lines))
            raise JobFailed(failure, error.job) from None


def _may_leave_state(data: bytes) -> bool:
    """Bytecode and UTF-16 cannot be searched as they are."""
    marks = (mark.encode() for mark in shipped.mlir_facts()["parsing-leaves-state"])
    return data.startswith(BYTECODE_MAGIC) or b"\0" in data or any(mark in data for mark in marks)


class SourceRule(Rule[Parsed], frozen=True, eq=False, kw_only=True):
    summary = STAGE_SUMMARY
    label = INPUT_LABEL

    kernel: Kernel
    # The rule that writes the source, unless that is a plain file.
    writer: WrittenSourceRule | None
    # The source is a stage file whose targets are attached already.
    keep_targets: bool
    # The stage of the command that reads the source, if one does.
    reading: Stage | None = None

    @property
    def _reader_files(self) -> tuple[StepFiles, ...]:
        return self.reading.files if self.reading else ()

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "outside_inputs", step_files.in_place(self._reader_files))

    def check_inputs(self) -> None:
        for files in self._reader_files:
            files.check()

    def recipe(self, known: Known) -> SourceRecipe:
        written = known.result(self.writer) if self.writer else None
        return SourceRecipe(
            source=written.text if written else known.input_digest(self.kernel.source),
            lines=written.lines if written else None,
            part=self.kernel.part.number if self.kernel.part else None,
            part_count=self.kernel.part.count if self.kernel.part else 0,
            frontend=self.kernel.pipeline.frontend if self.kernel.after is None else "mlir",
            keep_targets=self.keep_targets,
            merged=tuple(map(known.input_digest, self.libraries)),
            merged_by_name={path.name: known.input_digest(path) for path in self.libraries},
            libraries=tuple(map(known.input_digest, llvm_libraries(self.kernel.link))),
            reader=self.reading.actions[0] if self.reading else None,
            step_files=step_files.digests(self._reader_files, known),
            found=self._reader_files,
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
        if self.writer is not None:
            return list(map(self.writer.with_variant, located))
        # What is said of a whole part points at its start.
        return [
            msgspec.structs.replace(item, line=part.line) if part and (item.file, item.line) == (source, 0) else item
            for item in located
        ]


def names_input_stage(name: str) -> bool:
    return name.removesuffix(".mlir") in ("input", "0", "00", INPUT_LABEL)
