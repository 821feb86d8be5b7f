"""Loads a project: its kernels, each with its targets, pipeline and settings."""

import itertools
import math
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rocdl_build import limits
from rocdl_build.errors import ConfigError
from rocdl_build.files import located, shown
from rocdl_build.spec import chips, settings, shipped
from rocdl_build.spec.formats import (
    BuildTable,
    CacheTable,
    KernelTable,
    OutputTable,
    ProjectFile,
    Scalar,
    listed,
)
from rocdl_build.spec.options import Setting, as_text
from rocdl_build.spec.origin import Origin, flag, kebab
from rocdl_build.spec.parts import Part, parts_of
from rocdl_build.spec.pipeline import Pipeline
from rocdl_build.spec.pipeline_files import find_pipeline
from rocdl_build.spec.pipeline_loader import load_pipeline
from rocdl_build.spec.settings import Layer
from rocdl_build.spec.sources import SourceFinder
from rocdl_build.spec.tests import TestSpec, load_test
from rocdl_build.spec.toml_file import keys_of, read_toml
from rocdl_build.spec.toolchain import Toolchain, find_toolchain

PROJECT_FILE = "rocdl-build.toml"
MANIFEST_FILE = "manifest.json"
_SET = flag("--set")


@dataclass(frozen=True, eq=False)
class Kernel:
    """A source, or one part or variant of it. `name` is its folder."""

    name: str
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


@dataclass(frozen=True)
class ProjectSpec:
    root: Path
    directory: Path
    kernels: tuple[Kernel, ...]
    pipelines: tuple[Pipeline, ...]
    toolchain: Toolchain
    cache: CacheTable
    timeout: float
    # False for one file built into a folder that other files' builds share.
    owns_directory: bool = True
    # Inputs that are named and not there. Only a draft has any.
    missing: tuple[ConfigError, ...] = ()
    tests: tuple[TestSpec, ...] = ()


def find_project_file(start: Path | None) -> Path:
    """The given file or folder, or else the nearest project at or above the working folder."""
    if start is not None:
        start = located(start)
        candidates = [start / PROJECT_FILE if start.is_dir() else start]
    else:
        candidates = [folder / PROJECT_FILE for folder in (Path.cwd(), *Path.cwd().parents)]
    for path in candidates:
        if path.is_file():
            # The real folder, so that its way to every other file is the same by whichever name it was reached.
            return path.parent.resolve() / path.name
    raise ConfigError("no such project file; `rocdl-build init` writes one", shown(candidates[0]))


def load_project(path: Path, overrides: Mapping[str, Scalar] | None = None) -> ProjectSpec:
    project = draft_project(path, overrides)
    if project.missing:
        raise project.missing[0]
    return project


def draft_project(
    path: Path, overrides: Mapping[str, Scalar] | None = None, promised: Collection[Path] = (), given_by: Origin = _SET
) -> ProjectSpec:
    """Puts up with inputs that are not there yet. Those in `promised` count as there: a task will write them."""
    file, origin = read_toml(path, ProjectFile)
    loader = _Loader(file, origin, path.parent, settings.settings_of(overrides or {}, given_by), promised)
    return loader.project(loader.finder.sources(file, origin))


def single_file_project(
    source: Path,
    selectors: Sequence[str],
    directory: Path,
    pipeline: str | None = None,
    overrides: Mapping[str, Scalar] | None = None,
    output: OutputTable | None = None,
) -> ProjectSpec:
    """The project that `compile` stands for."""
    source = located(source)
    if not source.is_file():
        raise ConfigError("no such file", shown(source))
    build = BuildTable(chips=list(selectors), pipeline=pipeline, directory=str(directory))
    file = ProjectFile(build=build, output=output or OutputTable())
    loader = _Loader(file, Origin(None), Path.cwd(), settings.settings_of(overrides or {}, _SET))
    return loader.project({source.stem: source}, owns_directory=False)


class _Loader:
    def __init__(
        self, file: ProjectFile, origin: Origin, root: Path, forced: dict[str, Setting], promised: Collection[Path] = ()
    ) -> None:
        self.file, self.origin, self.root = file, origin, root
        self.directory = located(file.build.directory, root)
        self.finder = SourceFinder(root, self.directory, promised)
        self.pipelines: dict[Path, Pipeline] = {}
        self.selections: dict[tuple[str, ...], tuple[chips.Target, ...]] = {}
        options = settings.settings_of(file.options, origin / "options")
        self.selectors = (*listed(file.build.chips), *settings.take_chips(options), *settings.take_chips(forced))
        self.layers = settings.scoped_layers(options, file.budget, file.chip, origin)
        self.forced = Layer(forced)

    def project(self, sources: Mapping[str, Path], owns_directory: bool = True) -> ProjectSpec:
        kernels: dict[str, Kernel] = {}
        pairs = 0
        for name, source in sources.items():
            for kernel in self._variants(name, source):
                _check_folder_name(kernel)
                if kernels.setdefault(kernel.name, kernel) is not kernel:
                    raise (self.origin / "kernel" / name).error(f"two kernels would be named '{kernel.name}'")
                if (pairs := pairs + len(kernel.targets)) > limits.TARGETS_PER_BUILD:
                    raise self.origin.error(f"the matrix is over the limit of {limits.TARGETS_PER_BUILD} targets")
        if self.finder.missing:
            # The kernels that are still to come may be the only ones with these pipelines.
            for name, table in (("", KernelTable()), *self.file.kernel.items()):
                self._pipeline(table.pipeline, self.origin / "kernel" / name / "pipeline")
        settings.check_names([*self.layers, self.forced], self.pipelines.values())
        selectors = {name: kernel.selectors for name, kernel in kernels.items()}
        tests = tuple(
            load_test(name, table, self.origin / "test" / name, selectors, self.finder, self.file.build.timeout)
            for name, table in self.file.test.items()
        )
        return ProjectSpec(
            root=self.root,
            directory=self.directory,
            kernels=tuple(kernels.values()),
            pipelines=tuple(self.pipelines.values()),
            toolchain=find_toolchain(self.file.toolchain, self.root, self.origin / "toolchain"),
            cache=self.file.cache,
            timeout=self.file.build.timeout,
            owns_directory=owns_directory,
            missing=tuple(self.finder.missing),
            tests=tests,
        )

    def _pipeline(self, name: str | None, origin: Origin) -> Pipeline:
        if name is None:
            name, origin = self.file.build.pipeline, self.origin / "build" / "pipeline"
        key = self.root / (name or "")
        if key not in self.pipelines:
            chosen = name or shipped.mlir_facts()["default-pipeline"]
            self.pipelines[key] = load_pipeline(find_pipeline(chosen, self.root, origin))
        return self.pipelines[key]

    def _targets(self, own: tuple[str, ...], origin: Origin) -> tuple[tuple[chips.Target, ...], Origin]:
        if not own:
            origin = self.origin / "build" / "chips"
        # A list of nothing but exclusions narrows the project's list.
        selectors = (*self.selectors, *own) if all(item.startswith(("!", "-")) for item in own) else own
        if selectors not in self.selections:
            self.selections[selectors] = chips.select_targets(selectors, origin)
        return self.selections[selectors], origin

    def _variants(self, name: str, source: Path) -> Iterator[Kernel]:
        table, origin = self.file.kernel.get(name), self.origin / "kernel" / name
        own: list[Layer] = []
        selectors: tuple[str, ...] = ()
        if table is not None:
            if table.chips == []:
                raise (origin / "chips").error("selects no chip")
            options = settings.settings_of(table.options, origin)
            selectors = (*listed(table.chips), *settings.take_chips(options))
            own = settings.scoped_layers(options, table.budget, table.chip, origin)
        table = table or KernelTable()
        pipeline = self._pipeline(table.pipeline, origin / "pipeline")
        settings.check_names(own, [pipeline], keys_of(KernelTable))
        targets, chips_origin = self._targets(selectors, origin / "chips")
        switches = {"bundle": True} | settings.given(self.file.output) | settings.given(table.output)
        outputs = frozenset(key for key, wanted in switches.items() if wanted)
        if outputs & {"bundle", "host", "header"} and (conflict := chips.bundle_conflict(targets)):
            raise chips_origin.error(conflict)
        link = tuple(self.finder.named(item, origin / "link") for item in listed(table.link))
        parts: Sequence[Part | None] = parts_of(source) or [None]
        for part, mix in itertools.product(parts, _mixes(table, origin / "matrix")):
            varied = [Layer(mix)] if mix else []
            settings.check_names(varied, [pipeline])
            suffixes = [part.suffix] if part else []
            suffixes += [f".{key}-{_folder_text(setting.value)}" for key, setting in mix.items()]
            names = tuple(itertools.accumulate(suffixes, initial=name))
            layers = (*self.layers, *own, *varied, self.forced)
            yield Kernel(names[-1], source, pipeline, targets, layers, link, outputs, names, part=part)


def _mixes(table: KernelTable, origin: Origin) -> Iterator[dict[str, Setting]]:
    axes = {key: value if isinstance(value, list) else [value] for key, value in sorted(table.matrix.items())}
    for key, values in axes.items():
        if not values:
            raise (origin / key).error("needs at least one value")
    if (size := math.prod(map(len, axes.values()))) > limits.VARIANTS_PER_KERNEL:
        raise origin.error(f"{size} variants is over the limit of {limits.VARIANTS_PER_KERNEL}")
    for mix in itertools.product(*axes.values()):
        yield {kebab(key): Setting(value, origin / key) for key, value in zip(axes, mix, strict=True)}


def _folder_text(value: Scalar) -> str:
    return re.sub(r"[^\w.+-]", "_", as_text(value))


def _check_folder_name(kernel: Kernel) -> None:
    name = kernel.name
    if not name or name.startswith(".") or "/" in name or name == MANIFEST_FILE or not name.isprintable():
        raise ConfigError(f"{name!r} cannot be a kernel's folder; rename the kernel", shown(kernel.source))
    if len(os.fsencode(name)) > limits.NAME_BYTES:
        raise ConfigError(f"the kernel's name is over the limit of {limits.NAME_BYTES} bytes", shown(kernel.source))
