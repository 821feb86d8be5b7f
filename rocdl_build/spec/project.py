"""Loads a project: its kernels, each with its targets, pipeline and settings."""

import glob
import itertools
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rocdl_build import limits
from rocdl_build.errors import ConfigError, unknown
from rocdl_build.files import shown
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
from rocdl_build.spec.pipeline import Pipeline, find_pipeline, load_pipeline
from rocdl_build.spec.settings import Layer
from rocdl_build.spec.toml_file import keys_of, read_toml
from rocdl_build.spec.toolchain import Toolchain, find_toolchain

PROJECT_FILE = "rocdl-build.toml"
MANIFEST_FILE = "manifest.json"


@dataclass(frozen=True, eq=False)
class Kernel:
    """A source, or one variant of it. `name` is its folder."""

    name: str
    source: Path
    pipeline: Pipeline
    targets: tuple[chips.Target, ...]
    layers: tuple[Layer, ...]
    link: tuple[Path, ...]
    outputs: frozenset[str]
    # The stage that `source` is the result of, when it is a stage file.
    after: str | None = None


@dataclass(frozen=True)
class ProjectSpec:
    root: Path
    directory: Path
    kernels: tuple[Kernel, ...]
    toolchain: Toolchain
    cache: CacheTable
    timeout: float
    # False for one file built into a folder that other files' builds share.
    owns_directory: bool = True


def find_project_file(start: Path | None) -> Path:
    """The given file or folder, or else the nearest project at or above the working folder."""
    if start is not None:
        candidates = [start / PROJECT_FILE if start.is_dir() else start]
    else:
        candidates = [folder / PROJECT_FILE for folder in (Path.cwd(), *Path.cwd().parents)]
    for path in candidates:
        if path.is_file():
            return Path(os.path.abspath(path))
    raise ConfigError("no such project file; `rocdl-build init` writes one", shown(candidates[0]))


def load_project(path: Path, overrides: Mapping[str, Scalar] | None = None) -> ProjectSpec:
    file, origin = read_toml(path, ProjectFile)
    loader = _Loader(file, origin, path.parent, overrides or {})
    return loader.project(loader.sources())


def single_file_project(
    source: Path,
    selectors: Sequence[str],
    directory: Path,
    pipeline: str | None = None,
    overrides: Mapping[str, Scalar] | None = None,
    output: OutputTable | None = None,
) -> ProjectSpec:
    """The project that `compile` stands for."""
    if not source.is_file():
        raise ConfigError("no such file", shown(source))
    build = BuildTable(chips=list(selectors), pipeline=pipeline, directory=str(directory))
    file = ProjectFile(build=build, output=output or OutputTable())
    loader = _Loader(file, Origin(None), Path.cwd(), overrides or {})
    return loader.project({source.stem: Path(os.path.abspath(source))}, owns_directory=False)


class _Loader:
    def __init__(self, file: ProjectFile, origin: Origin, root: Path, overrides: Mapping[str, Scalar]) -> None:
        self.file, self.origin, self.root = file, origin, root
        self.directory = Path(os.path.normpath(root / file.build.directory))
        self.pipelines: dict[Path, Pipeline] = {}
        self.selections: dict[tuple[str, ...], tuple[chips.Target, ...]] = {}
        options = settings.settings_of(file.options, origin / "options")
        forced = settings.settings_of(overrides, flag("--set"))
        self.selectors = (*listed(file.build.chips), *settings.take_chips(options), *settings.take_chips(forced))
        self.layers = settings.scoped_layers(options, file.budget, file.chip, origin)
        self.forced = Layer(forced)

    def sources(self) -> dict[str, Path]:
        named = {}
        for name, table in self.file.kernel.items():
            if table.source is not None:
                named[name] = self._existing(table.source, self.origin / "kernel" / name / "source")
        origin = self.origin / "build" / "sources"
        found: dict[str, Path] = {}
        taken = set(named.values())
        for path in self._globbed(origin):
            if path in taken:
                continue
            if (other := named.get(path.stem) or found.setdefault(path.stem, path)) != path:
                raise origin.error(
                    f"{shown(other)} and {shown(path)} would share the folder '{path.stem}'; name one of them "
                    f'with [kernel.other-name] source = "{os.path.relpath(path, self.root)}"'
                )
        if not (found or named):
            raise origin.error('the project has no sources; add, for example, sources = ["kernels/*.mlir"]')
        for name in self.file.kernel.keys() - found.keys() - named.keys():
            raise (self.origin / "kernel" / name).error(unknown("kernel", name, [*found, *named]))
        return dict(sorted((found | named).items()))

    def _globbed(self, origin: Origin) -> Iterator[Path]:
        for pattern in listed(self.file.build.sources):
            literal = os.path.isfile(self.root / pattern)
            names = [pattern] if literal else sorted(glob.glob(pattern, root_dir=self.root, recursive=True))
            paths = [Path(os.path.normpath(self.root / name)) for name in names]
            # A wide glob must not pick up our own stage files.
            paths = [path for path in paths if path.is_file() and not path.is_relative_to(self.directory)]
            if not paths:
                raise origin.error(f"'{pattern}' matches no file outside the build folder")
            yield from paths

    def _existing(self, name: str, origin: Origin) -> Path:
        if not (path := Path(os.path.normpath(self.root / name))).is_file():
            raise origin.error(f"there is no file {shown(path)}")
        return path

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
        settings.check_names([*self.layers, self.forced], self.pipelines.values())
        toolchain = find_toolchain(self.file.toolchain, self.root, self.origin / "toolchain")
        file = self.file
        return ProjectSpec(
            self.root, self.directory, (*kernels.values(),), toolchain, file.cache, file.build.timeout, owns_directory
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
        link = tuple(self._existing(item, origin / "link") for item in listed(table.link))
        for mix in _mixes(table, origin / "matrix"):
            varied = [Layer(mix)] if mix else []
            settings.check_names(varied, [pipeline])
            suffix = "".join(f".{key}-{_folder_text(setting.value)}" for key, setting in mix.items())
            layers = (*self.layers, *own, *varied, self.forced)
            yield Kernel(name + suffix, source, pipeline, targets, layers, link, outputs)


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
