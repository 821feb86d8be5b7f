"""Loads a project: its kernels, each with its targets, pipeline and settings."""

import glob
import os
import time
from collections.abc import Collection, Container, Mapping, Sequence
from pathlib import Path

import msgspec

from rocdl_build import limits
from rocdl_build.digests import Digest, digest
from rocdl_build.errors import ConfigError, Diagnostic
from rocdl_build.files import located, shown
from rocdl_build.spec import c_names, settings, templates
from rocdl_build.spec.chips import select_targets
from rocdl_build.spec.formats import (
    BuildTable,
    CacheTable,
    KernelTable,
    OutputTable,
    ProjectFile,
    Scalar,
)
from rocdl_build.spec.globs import Glob
from rocdl_build.spec.kernel import Kernel
from rocdl_build.spec.kernel_loader import KernelLoader
from rocdl_build.spec.options import Setting
from rocdl_build.spec.origin import Origin, flag
from rocdl_build.spec.pipeline import Pipeline
from rocdl_build.spec.sources import SourceFinder
from rocdl_build.spec.tests import TestSpec, load_test
from rocdl_build.spec.toml_file import read_toml
from rocdl_build.spec.toolchain import Toolchain, find_toolchain
from rocdl_build.spec.unread_params import unread_parameters

PROJECT_FILE = "rocdl-build.toml"
MANIFEST_FILE = "manifest.json"
_SET = flag("--set")


class ProjectSpec(msgspec.Struct, frozen=True):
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
    # About settings that do not act.
    warnings: tuple[Diagnostic, ...] = ()
    # Of the project file, the overrides and the pipelines: all that decides a kernel's outputs, except its own files.
    settings: Digest = ""
    # None for what `compile` stands for.
    file: Path | None = None
    # When the reading of it began, in nanoseconds.
    read_at: int = 0
    # Those that found the sources and the generators' inputs.
    globs: frozenset[Glob] = frozenset()

    def name_of(self, path: Path) -> str:
        """What the outputs call an input. It is the same wherever the project lies."""
        name = os.path.relpath(path, self.root) if self.owns_directory else path.name
        return name.encode("utf-8", "replace").decode()

    def with_only(self, kernels: Container[str]) -> "ProjectSpec":
        """For building them. It has no tests."""
        return msgspec.structs.replace(
            self, kernels=tuple(each for each in self.kernels if each.name in kernels), tests=()
        )


class Replacements(msgspec.Struct, frozen=True):
    """What the command line says in place of the project file."""

    directory: Path | None = None
    chips: Sequence[str] = ()
    # Keys of [output] to turn on.
    outputs: Sequence[str] = ()

    def applied_to(self, file: ProjectFile) -> ProjectFile:
        if self.chips:
            select_targets(self.chips, flag("--build-chips"))  # so that an error blames the flag
        directory = str(located(self.directory)) if self.directory else file.build.directory
        build = msgspec.structs.replace(file.build, directory=directory, chips=list(self.chips) or file.build.chips)
        output = msgspec.convert(msgspec.to_builtins(file.output) | dict.fromkeys(self.outputs, True), OutputTable)
        return msgspec.structs.replace(file, build=build, output=output)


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


def load_project(
    path: Path, overrides: Mapping[str, Scalar] | None = None, replacements: Replacements | None = None
) -> ProjectSpec:
    project = draft_project(path, overrides, replacements=replacements)
    if project.missing:
        raise project.missing[0]
    return project


def draft_project(
    path: Path,
    overrides: Mapping[str, Scalar] | None = None,
    promised: Collection[Path] = (),
    given_by: Origin = _SET,
    replacements: Replacements | None = None,
) -> ProjectSpec:
    """Puts up with inputs that are not there yet. Those in `promised` count as there: a task will write them."""
    read_at = time.time_ns()
    file, origin = read_toml(path, ProjectFile)
    file = replacements.applied_to(file) if replacements else file
    loader = _Loader(file, origin, path.parent, settings.settings_of(overrides or {}, given_by), promised)
    return msgspec.structs.replace(loader.project(loader.finder.sources(file, origin)), file=path, read_at=read_at)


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
    return loader.project({templates.stem(source): source}, owns_directory=False)


class _Loader:
    def __init__(
        self, file: ProjectFile, origin: Origin, root: Path, forced: dict[str, Setting], promised: Collection[Path] = ()
    ) -> None:
        self.file, self.origin, self.root, self.forced = file, origin, root, forced
        self.directory = located(file.build.directory, root)
        self.finder = SourceFinder(root, self.directory, promised)
        self.loader = KernelLoader(file, origin, self.finder, forced, self.directory)

    def project(self, sources: Mapping[str, Path | None], owns_directory: bool = True) -> ProjectSpec:
        kernels: dict[str, Kernel] = {}
        pairs = 0
        for name, source in sources.items():
            for kernel in self.loader.kernels(name, source, sources):
                _check_folder_name(kernel)
                if kernels.setdefault(kernel.name, kernel) is not kernel:
                    raise (self.origin / "kernel" / name).error(f"two kernels would be named '{kernel.name}'")
                if (pairs := pairs + len(kernel.targets)) > limits.TARGETS_PER_BUILD:
                    raise self.origin.error(f"the matrix is over the limit of {limits.TARGETS_PER_BUILD} targets")
        if self.finder.missing:
            # The kernels that are still to come may be the only ones with these pipelines.
            for name, table in (("", KernelTable()), *self.file.kernel.items()):
                self.loader.pipeline(table.pipeline, self.origin / "kernel" / name / "pipeline")
        self.loader.check_project_wide_names()
        namesakes = c_names.namesakes(name for name, kernel in kernels.items() if "header" in kernel.outputs)
        kernels |= {
            name: msgspec.structs.replace(kernels[name], namesakes=prefixes) for name, prefixes in namesakes.items()
        }
        selectors = {name: kernel.selectors for name, kernel in kernels.items()}
        globs = frozenset(self.finder.globs)  # before the tests add theirs
        tests = tuple(
            load_test(name, table, self.origin / "test" / name, selectors, self.finder, self.file.build.timeout)
            for name, table in self.file.test.items()
        )
        return ProjectSpec(
            root=self.root,
            directory=self.directory,
            kernels=tuple(kernels.values()),
            pipelines=tuple(self.loader.pipelines.values()),
            toolchain=find_toolchain(self.file.toolchain, self.root, self.origin / "toolchain"),
            cache=self.file.cache,
            timeout=self.file.build.timeout,
            owns_directory=owns_directory,
            missing=tuple(self.finder.missing),
            tests=tests,
            warnings=(*self.loader.warnings, *unread_parameters(list(kernels.values()), tests)),
            settings=self._settings(sources, namesakes),
            globs=globs,
        )

    def _settings(self, names: Collection[str], namesakes: Mapping[str, Sequence[str]]) -> Digest:
        forced = [(name, setting.value) for name, setting in self.forced.items()]
        texts = [list(pipeline.files.values()) for pipeline in self.loader.pipelines.values()]
        # A table is no longer a glob once a kernel has its name.
        like_globs = [name for name in names if glob.has_magic(name)]
        return digest(ascii([self.file, forced, texts, like_globs, namesakes]).encode())


def _check_folder_name(kernel: Kernel) -> None:
    name = kernel.name
    if not name or name.startswith(".") or "/" in name or name == MANIFEST_FILE or not name.isprintable():
        raise ConfigError(f"{name!r} cannot be a kernel's folder; rename the kernel", shown(kernel.source))
    if len(os.fsencode(name)) > limits.NAME_BYTES:
        raise ConfigError(f"the kernel's name is over the limit of {limits.NAME_BYTES} bytes", shown(kernel.source))
