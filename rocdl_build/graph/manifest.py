"""The last rule: the manifest of everything else."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from rocdl_build.artifacts import manifest
from rocdl_build.artifacts.layout import is_output
from rocdl_build.digests import Blobs, Digest, key_of
from rocdl_build.graph.kernel import KernelRules, TargetRules
from rocdl_build.graph.recipe import Kept, Part, Recipe, Tools
from rocdl_build.graph.rule import Known, Rule
from rocdl_build.graph.signature import signature_of
from rocdl_build.graph.source import SourceRule
from rocdl_build.graph.written_source import GeneratorRule
from rocdl_build.protocol import Files, Lowered, Parsed, Reply
from rocdl_build.spec import rocm
from rocdl_build.spec.pipeline import Pipeline
from rocdl_build.spec.project import MANIFEST_FILE, ProjectSpec


class ManifestRecipe(Recipe[Files], frozen=True):
    kernels: Annotated[dict[str, manifest.KernelRecord], Part("a source, pipeline, option or code object")]
    outputs: Annotated[dict[str, Digest], Part("an output")]
    toolchain: Annotated[dict[str, str], Part("the toolchain")]
    complete: Annotated[bool, Part("complete", "value")]

    @property
    def kept(self) -> Kept:
        return "nowhere"

    def encode(self) -> bytes:
        version = manifest.MANIFEST_VERSION
        return manifest.Manifest(version, self.complete, self.toolchain, self.kernels, self.outputs).encode()

    def make(self, tools: Tools) -> Reply[Files]:
        blobs = Blobs()
        return Reply(Files({MANIFEST_FILE: blobs.add(self.encode())}), blobs)


class ManifestRule(Rule[Files], frozen=True, eq=False, kw_only=True):
    summary = "Everything, and the manifest of it"

    project: ProjectSpec
    kernels: tuple[KernelRules, ...]
    toolchain: dict[str, str]

    def recipe(self, known: Known) -> ManifestRecipe:
        """Of whatever is known, so that it serves a failed or partial build too."""
        done = [rule for rule in self.parents if known.has(rule)]
        kernels = {
            each.kernel.name: known.records.get(each.kernel.name) or self.record(each, known)
            for each in self.kernels
            if all(_is_readable(source, known) for source in each.sources)
        }
        outputs = {name: content for rule in done for name, content in known.files(rule).items() if is_output(name)}
        return ManifestRecipe(kernels, outputs, self.toolchain, complete=len(done) == len(self.parents))

    def record(self, kernel: KernelRules, known: Known) -> manifest.KernelRecord:
        records = {source: self._source(source, known) for source in kernel.sources}
        first = records[kernel.targets[0].source]
        return manifest.KernelRecord(
            source=first.source,
            pipeline=first.pipeline,
            link=first.link,
            targets={one.id: target_record(one, known) for one in kernel.targets if known.has(one.last)},
            step_inputs=_step_inputs(kernel, known),
            generator=first.generator,
            sources={one.id: records[one.source] for one in kernel.targets} if len(records) > 1 else {},
            variant_of=kernel.kernel.variant_of,
        )

    def _source(self, rule: SourceRule, known: Known) -> manifest.SourceRecord:
        kernel, writer, generator = rule.kernel, rule.writer, None
        if isinstance(writer, GeneratorRule):
            source = manifest.Input(writer.file, known.result(writer).text if known.has(writer) else "")
            inputs = tuple(manifest.Input(*each) for each in writer.recipe(known).inputs.items())
            generator = manifest.GeneratorRecord(writer.command, inputs)
        else:
            source = input_record(kernel.source, self.project, known)
        link = tuple(input_record(path, self.project, known) for path in kernel.link)
        return manifest.SourceRecord(rule.folder, source, pipeline_record(kernel.pipeline), link, generator)

    def files(self, result: Files, known: Known) -> dict[str, Digest]:
        return result.files

    def targets(self, modules: Sequence[str]) -> list[str]:
        return [MANIFEST_FILE]

    def depends_on(self, file: str) -> bool:
        return not file.endswith(".mlir")  # the recipe has their digests, and doit would read them all again


def input_record(path: Path, project: ProjectSpec, known: Known) -> manifest.Input:
    return manifest.Input(project.name_of(path), known.input_digest(path))


def _is_readable(source: SourceRule, known: Known) -> bool:
    return all(known.can_read(path) for rule in (*source.parents, source) for path in rule.inputs)


@functools.lru_cache(maxsize=16)
def pipeline_record(pipeline: Pipeline) -> manifest.Input:
    return manifest.Input(pipeline.name, key_of([text.encode("utf-8", "replace") for text in pipeline.files.values()]))


def _step_inputs(kernel: KernelRules, known: Known) -> dict[str, tuple[manifest.Input, ...]]:
    paths: dict[str, dict[str, Path]] = {}
    for files in (files for target in kernel.targets for stage in target.plan.stages for files in stage.files):
        paths.setdefault(files.step.name, {}).update(files.by_name)
    return {
        step: tuple(manifest.Input(name, known.outside_digest(path)) for name, path in named.items())
        for step, named in paths.items()
    }


def target_record(target: TargetRules, known: Known) -> manifest.TargetRecord:
    options = {name: target.plan.values[name] for name in ("wave-size", *target.kernel.pipeline.options)}
    rules: tuple[Rule[Parsed | Lowered], ...] = target.from_source
    surveys = [known.result(rule).survey for rule in rules]
    is_iree = target.kernel.pipeline.frontend == "iree"
    modules, names = {}, known.result(target.source).names
    for module, built in target.back_end.compiled(known).items():
        signatures = {kernel.name: signature_of(surveys, module, kernel.name, is_iree) for kernel in built.kernels}
        modules[module] = manifest.ModuleRecord(
            path=target.last.code_object_file(module),
            sha256=built.code_object,
            size=built.size,
            kernels=built.kernels,
            signatures={kernel: signature.types for kernel, signature in signatures.items()},
            arguments={kernel: signature.arguments(names) for kernel, signature in signatures.items()},
        )
    bufferized = {name: kind for survey in surveys for name, kind in survey.functions.items()}
    functions = {name: manifest.HostFunction(kind, bufferized[name]) for name, kind in surveys[0].functions.items()}
    return manifest.TargetRecord(options, modules, functions, dict(target.plan.params), _oldest_rocm(target, known))


def _oldest_rocm(target: TargetRules, known: Known) -> dict[str, str | None]:
    chip, abi = target.plan.target.chip.name, max(built.abi for built in target.back_end.compiled(known).values())
    return {
        "code_object": rocm.needed(chip, abi, is_compressed=False),
        "bundle": rocm.needed(chip, abi, "compress" in target.kernel.outputs),
    }
