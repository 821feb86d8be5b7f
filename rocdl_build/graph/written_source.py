"""The rules that write a kernel's source: from a template, or by a generator."""

import contextlib
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from rocdl_build import limits
from rocdl_build.digests import Blobs, Digest, digest
from rocdl_build.errors import ConfigError, Diagnostic
from rocdl_build.files import decode_text, read_limited, shown
from rocdl_build.graph.check_lines import check_lines_in
from rocdl_build.graph.recipe import Kept, Part, Recipe, Tools
from rocdl_build.graph.rule import Known, Read, Rule
from rocdl_build.plan.matrix import TargetPlan
from rocdl_build.programs import as_notes, find_program, run_program
from rocdl_build.protocol import SOURCE, Failure, JobFailed, Reply, Written
from rocdl_build.spec import templates
from rocdl_build.spec.kernel import WRITTEN_SOURCE, Generator, Kernel
from rocdl_build.spec.parts import parts_in
from rocdl_build.spec.step_files import check_executable

Values = dict[str, Any]


def _failure(message: str, line: int = 0, notes: Sequence[str] = ()) -> JobFailed:
    return JobFailed(Failure((Diagnostic("error", message, SOURCE, line, notes=tuple(notes)),)))


def _reply(data: bytes, lines: Sequence[tuple[int, int]] = ()) -> Reply[Written]:
    if parts_in(data):
        raise _failure("this gives several inputs between `// -----` lines, which only a plain source may hold")
    checks = []
    with contextlib.suppress(ConfigError):  # parsing it says why
        checks = check_lines_in(decode_text(data, ""))
    blobs = Blobs()
    own_lines = tuple((lines[number - 1][0] if lines else number, text) for number, text in checks)
    origins = blobs.add(msgspec.json.encode(lines)) if lines else None
    return Reply(Written(blobs.add(data), origins, own_lines), blobs)


class TemplateRecipe(Recipe[Written], frozen=True):
    template: Annotated[Digest, Part("the template")]
    used: Annotated[Values, Part("{}", "values")]
    # Only so that a misspelt name can be told from its neighbours.
    unused: Annotated[tuple[str, ...], Part("the names that it could use", in_key=False)]
    # Those of the other targets that were planned to share the text, if the template has changed since.
    to_compare: Annotated[tuple[Values, ...], Part("the template", in_key=False, only_alone=True)]

    @property
    def kept(self) -> Kept:
        return "nowhere"

    def make(self, tools: Tools) -> Reply[Written]:
        from rocdl_build.spec.rendering import render

        try:
            text = decode_text(tools.read(self.template), SOURCE)
            rendered = render(text, dict.fromkeys(self.unused) | self.used, SOURCE)
            if any(render(text, values, SOURCE).text != rendered.text for values in self.to_compare):
                raise _failure("the template has changed since this build began; build again")
        except ConfigError as error:
            raise _failure(error.diagnostic.message, error.diagnostic.line) from None
        return _reply(rendered.text.encode("utf-8", "surrogateescape"), rendered.lines)


class GeneratorRecipe(Recipe[Written], frozen=True):
    not_parts = (*Recipe.not_parts, "folder")

    command: Annotated[tuple[str, ...], Part("the command", "value")]
    inputs: Annotated[dict[str, Digest], Part("{}", "changes")]
    folder: Path

    def make(self, tools: Tools) -> Reply[Written]:
        name, *arguments = self.command
        try:
            done = run_program(find_program(name, self.folder), arguments, self.folder, tools.timeout)
        except LookupError as error:
            raise _failure(str(error)) from None
        said, generator = as_notes(done.error_output), f"the generator `{shlex.join(self.command)}`"
        if done.failure or not done.output.strip():
            raise _failure(f"{generator} {done.failure or 'wrote nothing to its standard output'}", notes=said)
        warnings = (Diagnostic("warning", f"{generator} says", notes=said),) if said else ()
        return msgspec.structs.replace(_reply(done.output), warnings=warnings)


class WrittenSourceRule(Rule[Written], frozen=True, eq=False, kw_only=True):
    summary = "Sources from templates and generators"

    kernel: Kernel
    # The targets that get this text.
    plans: tuple[TargetPlan, ...]

    @property
    def file(self) -> str:
        return f"{self.folder}/{WRITTEN_SOURCE}"

    def files(self, result: Written, known: Known) -> dict[str, Digest]:
        return {self.file: result.text}

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [self.file]

    def with_variant(self, item: Diagnostic) -> Diagnostic:
        """The same line can be right in one variant, or for one target, and wrong in the next."""
        variants = (self.kernel.name,) if len(self.kernel.selectors) > 1 else ()
        is_for_all = len(self.plans) == len(self.kernel.targets)
        targets = item.targets if is_for_all else item.targets or tuple(plan.target.id for plan in self.plans)
        return msgspec.structs.replace(item, variants=variants, targets=targets)


class TemplateRule(WrittenSourceRule, frozen=True, eq=False, kw_only=True):
    # The template from which the targets were grouped.
    planned: Digest

    def recipe(self, known: Known) -> TemplateRecipe:
        template, values = known.input_digest(self.kernel.source), self.plans[0].values
        used = _mentioned(known.read_input(self.kernel.source), values)
        others = () if template == self.planned else self.plans[1:]
        return TemplateRecipe(
            template=template,
            used={name: values[name] for name in used},
            unused=tuple(name for name in values if name not in used),
            to_compare=tuple(dict(plan.values) for plan in others),
        )

    def locate(self, diagnostics: Iterable[Diagnostic], known: Known, read: Read) -> list[Diagnostic]:
        file = shown(self.kernel.source)
        return [self.with_variant(msgspec.structs.replace(item, file=file)) for item in diagnostics]


class GeneratorRule(WrittenSourceRule, frozen=True, eq=False, kw_only=True):
    generator: Generator
    command: tuple[str, ...]

    def check_inputs(self) -> None:
        if "/" in self.command[0]:
            check_executable(find_program(self.command[0], self.generator.folder), self.generator.origin)

    def recipe(self, known: Known) -> GeneratorRecipe:
        inputs = {name: known.outside_digest(path) for name, path in self.generator.inputs.items()}
        return GeneratorRecipe(self.command, inputs, self.generator.folder)

    def locate(self, diagnostics: Iterable[Diagnostic], known: Known, read: Read) -> list[Diagnostic]:
        place = self.generator.origin.error("").diagnostic
        return [
            self.with_variant(msgspec.structs.replace(item, file=place.file, line=place.line, column=place.column))
            for item in diagnostics
        ]


def _mentioned(template: bytes, values: Mapping[str, Any]) -> list[str]:
    try:
        return templates.mentioned(decode_text(template, ""), values)
    except ConfigError:
        return []


def command_of(generator: Generator, plan: TargetPlan) -> tuple[str, ...]:
    """Raises ConfigError."""
    if not any("${" in word for word in generator.command):
        return generator.command
    from rocdl_build.spec.rendering import render

    try:
        return tuple(render(word, plan.values, "").text if "${" in word else word for word in generator.command)
    except ConfigError as error:
        raise generator.origin.error(error.diagnostic.message) from None


def texts_of(template: Path, plans: Sequence[TargetPlan]) -> tuple[Digest, list[object]]:
    """The template's digest and, for each target, something that is equal where their texts are."""
    try:
        data = read_limited(template, limits.SOURCE_BYTES)
        text = decode_text(data, "")
    except ConfigError:
        return "", [None] * len(plans)  # a task may be about to write it
    names = templates.mentioned(text, {name for plan in plans for name in plan.values})
    used = [repr([plan.values.get(name) for name in sorted(names)]) for plan in plans]
    if len(set(used)) == 1:
        return digest(data), list(used)
    from rocdl_build.spec.rendering import render

    outcomes: dict[str, object] = {}
    for key, plan in dict(zip(used, plans, strict=True)).items():
        try:
            outcomes[key] = render(text, plan.values, "").text
        except ConfigError as error:
            outcomes[key] = error.diagnostic
    return digest(data), [outcomes[key] for key in used]
