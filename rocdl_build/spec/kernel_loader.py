"""Makes the kernels of one name: one for each part of its source and each mix of its matrix."""

import contextlib
import itertools
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from rocdl_build import limits
from rocdl_build.errors import ConfigError, Diagnostic
from rocdl_build.files import read_text, shown
from rocdl_build.spec import chips, params, settings, shipped, templates, variants
from rocdl_build.spec.formats import GenerateTable, KernelTable, ProjectFile, listed
from rocdl_build.spec.kernel import WRITTEN_SOURCE, Generator, Kernel
from rocdl_build.spec.kernel_tables import KernelTables
from rocdl_build.spec.options import Setting
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.parts import Part, parts_of
from rocdl_build.spec.pipeline import Pipeline
from rocdl_build.spec.pipeline_files import find_pipeline
from rocdl_build.spec.pipeline_loader import load_pipeline
from rocdl_build.spec.settings import Layer
from rocdl_build.spec.sources import SourceFinder
from rocdl_build.spec.toml_file import keys_of


class _Makings(NamedTuple):
    """What can differ between the targets of one kernel."""

    source: Path | Generator
    pipeline: Pipeline
    link: tuple[Path, ...]


class KernelLoader:
    def __init__(
        self, file: ProjectFile, origin: Origin, finder: SourceFinder, forced: dict[str, Setting], directory: Path
    ) -> None:
        self.file, self.origin, self.finder, self.directory = file, origin, finder, directory
        self.pipelines: dict[Path, Pipeline] = {}
        self._selections: dict[tuple[str, ...], tuple[chips.Target, ...]] = {}
        self._generators: dict[Origin, Generator] = {}
        options = settings.settings_of(file.options, origin / "options")
        self._selectors = (*listed(file.build.chips), *settings.take_chips(options), *settings.take_chips(forced))
        self._layers = settings.scoped_layers(options, file, origin)
        self._forced = Layer(forced)
        self._forced_params: set[str] = set()
        self.warnings: set[Diagnostic] = set()

    def check_project_wide_names(self) -> None:
        """Call once every kernel is loaded."""
        declared = [name for layer in self._layers for name in layer.params]
        for table in self.file.kernel.values():
            declared += [name for each in (table, *table.chip.values()) for name in each.params]
        forced = {name: each for name, each in self._forced.options.items() if name not in self._forced_params}
        settings.check_names(self._layers, self.pipelines.values())
        settings.check_names([Layer(forced)], self.pipelines.values(), declared)

    def pipeline(self, name: str | None, origin: Origin) -> Pipeline:
        if name is None:
            name, origin = self.file.build.pipeline, self.origin / "build" / "pipeline"
        key = self.finder.root / (name or "")
        if key not in self.pipelines:
            chosen = name or shipped.mlir_facts()["default-pipeline"]
            self.pipelines[key] = load_pipeline(find_pipeline(chosen, self.finder.root, origin))
        return self.pipelines[key]

    def kernels(self, name: str, source: Path | None, names: Collection[str]) -> Iterator[Kernel]:
        """`source` is what `build.sources` has under this name, and `names` are those of all sources."""
        tables = KernelTables.of(name, self.file.kernel, names, self.origin / "kernel")
        own, targets, chips_origin = self._layers_and_targets(tables)
        has_chip_tables = any(table.chip for table, _ in tables.tables)
        usual = None if has_chip_tables else self._makings(name, source, tables, targets[0])
        makings = {target: usual or self._makings(name, source, tables, target) for target in targets}
        distinct = list(dict.fromkeys(makings.values()))
        pipelines = [each.pipeline for each in distinct]
        settings.check_names(own, pipelines, keys_of(KernelTable))
        outputs = self._outputs(tables)
        if outputs & {"bundle", "host", "header"} and (conflict := chips.bundle_conflict(targets)):
            raise chips_origin.error(conflict)
        is_undeclared = _undeclared_parameters(distinct)
        known = [each for layer in (*self._layers, *own) for each in layer.params.values()]
        _, matrix, matrix_origin = tables.strongest("matrix") or ("", {}, self.origin)
        for part, mix in itertools.product(_parts(distinct), variants.mixes(matrix, targets, matrix_origin)):
            varied = params.among(mix.settings, known, is_undeclared)
            options = {key: each for key, each in mix.settings.items() if key not in varied}
            settings.check_names([Layer(options)], pipelines, [each.name for each in known])
            forced = params.among(self._forced.options, [*known, *varied.values()], is_undeclared)
            self._forced_params |= forced.keys()
            for key in mix.settings.keys() & self._forced.options.keys():
                message = "the command line gives every variant one value, whatever its name; --kernel selects one"
                self.warnings.add(mix.settings[key].origin.warning(message))
            layers = [*self._layers, *own]
            layers += [Layer(options, params=varied)] if mix.settings else []
            layers += [Layer(self._forced.options, params=forced) if forced else self._forced]
            suffixes = [part.suffix] if part else []
            for key, setting in mix.settings.items():
                suffixes.append(f".{varied[key].name if key in varied else key}-{variants.folder_text(setting.value)}")
            selectors = tuple(itertools.accumulate(suffixes, initial=name))
            yield self._kernel({each: makings[each] for each in mix.targets}, selectors, tuple(layers), outputs, part)

    def _kernel(
        self,
        makings: dict[chips.Target, _Makings],
        selectors: tuple[str, ...],
        layers: tuple[Layer, ...],
        outputs: frozenset[str],
        part: Part | None,
    ) -> Kernel:
        name, kernels = selectors[-1], {}
        for each in dict.fromkeys(makings.values()):
            generator = each.source if isinstance(each.source, Generator) else None
            path = each.source if isinstance(each.source, Path) else self.directory / name / WRITTEN_SOURCE
            kernels[each] = Kernel(
                name, path, each.pipeline, tuple(makings), layers, each.link, outputs, selectors, None, part, generator
            )
        first = next(iter(kernels))
        others = {target: kernels[each] for target, each in makings.items() if each != first}
        return msgspec.structs.replace(kernels[first], others=others)

    def _layers_and_targets(self, tables: KernelTables) -> tuple[list[Layer], tuple[chips.Target, ...], Origin]:
        layers: list[Layer] = []
        own: tuple[str, ...] = ()
        place = self.origin / "build" / "chips"
        for table, origin in tables.tables:
            if table.chips == []:
                raise (origin / "chips").error("selects no chip")
            options = settings.settings_of(table.options, origin)
            if given := (*listed(table.chips), *settings.take_chips(options)):
                own, place = (*own, *given) if _only_excludes(given) else given, origin / "chips"
            layers += settings.scoped_layers(options, table, origin)
        selectors = (*self._selectors, *own) if _only_excludes(own) else own
        if selectors not in self._selections:
            self._selections[selectors] = chips.select_targets(selectors, place)
        return layers, self._selections[selectors], place

    def _outputs(self, tables: KernelTables) -> frozenset[str]:
        switches = {"bundle": True} | settings.given(self.file.output)
        for table, _ in tables.tables:
            switches |= settings.given(table.output)
        return frozenset(key for key, wanted in switches.items() if wanted)

    def _makings(self, name: str, found: Path | None, tables: KernelTables, target: chips.Target) -> _Makings:
        source: Path | Generator | None = found
        if chosen := tables.strongest("source", "generate", target=target):
            key, value, origin = chosen
            source = self.finder.named(value, origin) if key == "source" else self._generator(value, origin)
        if source is None:
            way_out = "let build.sources find one, give it a `source`, or narrow its `chips`"
            raise (self.origin / "kernel" / name).error(f"has no source for {target.id}; {way_out}")
        _, pipeline, pipeline_origin = tables.strongest("pipeline", target=target) or ("", None, self.origin)
        _, link, link_origin = tables.strongest("link", target=target) or ("", None, self.origin)
        linked = tuple(self.finder.named(item, link_origin) for item in listed(link))
        if any(map(templates.is_template, linked)):
            raise link_origin.error("a library cannot be a template; give its functions arguments, or link one by chip")
        return _Makings(source, self.pipeline(pipeline, pipeline_origin), linked)

    def _generator(self, table: GenerateTable, origin: Origin) -> Generator:
        if origin not in self._generators:
            if not table.command:
                raise (origin / "command").error('needs a program and its arguments, as in ["python", "gen.py"]')
            paths = [path for item in listed(table.inputs) for path in self.finder.inputs(item, origin / "inputs")]
            paths += self._script(table.command)
            inputs = {os.path.relpath(path, self.finder.root): path for path in paths}
            self._generators[origin] = Generator(tuple(table.command), inputs, self.finder.root, origin / "command")
        return self._generators[origin]

    def _script(self, command: Sequence[str]) -> list[Path]:
        """The program if it is the project's own, or else the file that it is given first."""
        for word in command[:2] if "/" in command[0] else command[1:2]:
            path = self.finder.path_of(word)
            if not os.path.isabs(word) and self.finder.is_there(path):
                return [path]
        return []


def _only_excludes(selectors: Sequence[str]) -> bool:
    """Such a list narrows the one before it."""
    return all(item.startswith(("!", "-")) for item in selectors)


def _parts(makings: Sequence[_Makings]) -> Sequence[Part | None]:
    sources = list(dict.fromkeys(each.source for each in makings))
    for source in sources:
        if isinstance(source, Path) and not templates.is_template(source) and (parts := parts_of(source)):
            if len(sources) > 1:
                message = "holds several inputs between `// -----` lines, so it must be the source for every chip"
                raise ConfigError(message, shown(source))
            return parts
    return [None]


def _undeclared_parameters(makings: Sequence[_Makings]) -> Callable[[str], bool]:
    """A name that is no option needs no declaration, if a template or a generator's command has it."""

    def is_one(name: str) -> bool:
        if any(name in settings.spellings(each.pipeline) for each in makings):
            return False
        return any(templates.mentioned(text, [name]) for each in makings for text in _templates(each))

    return is_one


def _templates(makings: _Makings) -> Iterator[str]:
    if isinstance(makings.source, Generator):
        yield from makings.source.command
    elif templates.is_template(makings.source):
        with contextlib.suppress(ConfigError):  # building it says why
            yield read_text(makings.source, limits.SOURCE_BYTES)
    yield from (step.script for step in makings.pipeline.steps.values() if step.is_template)
