"""rocdl-build compile"""

import argparse
import contextlib
from pathlib import Path

import msgspec

from rocdl_build.build.selection import Selection
from rocdl_build.cli import arguments as shared
from rocdl_build.cli import running, standard_input
from rocdl_build.errors import ConfigError
from rocdl_build.files import located, shown
from rocdl_build.spec.formats import OutputTable
from rocdl_build.spec.project import ProjectSpec, single_file_project
from rocdl_build.spec.toml_file import keys_of


def add_arguments(parser: argparse.ArgumentParser, needs_output: bool = True) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="MLIR text or bytecode, or - for standard input")
    add("--chip", action="append", default=[], metavar="NAME", help="a chip, product, target ID or family")
    add("-o", "--output", type=shared.path, required=needs_output, metavar="DIR", help="where outputs go")
    add("--pipeline", metavar="NAME", help="a shipped pipeline or a .toml file (default: rocdl)")
    add("--link", action="append", default=[], type=shared.path, metavar="FILE", help="a .mlir, .ll or .bc library")
    shared.add_set(parser)
    add("--emit", action="append", default=[], choices=keys_of(OutputTable), help="turn on a key of [output]")
    add("--no-bundle", action="store_true", help="write no offload bundle")
    add("--after", metavar="NAME", help="FILE is the result of this stage or step; run only the rest")
    running.add_arguments(parser)


def source_of(arguments: argparse.Namespace) -> contextlib.AbstractContextManager[Path]:
    return standard_input.as_file() if arguments.file == "-" else contextlib.nullcontext(shared.path(arguments.file))


def project_of(arguments: argparse.Namespace, source: Path, directory: Path) -> ProjectSpec:
    output = msgspec.convert({"bundle": not arguments.no_bundle} | dict.fromkeys(arguments.emit, True), OutputTable)
    project = single_file_project(source, arguments.chip, directory, arguments.pipeline, dict(arguments.set), output)
    link = tuple(map(_existing, arguments.link))
    kernels = tuple(msgspec.structs.replace(kernel, after=arguments.after, link=link) for kernel in project.kernels)
    return msgspec.structs.replace(project, kernels=kernels)


def _existing(library: Path) -> Path:
    path = located(library)
    if not path.is_file():
        raise ConfigError(f"--link: there is no file {shown(path)}")
    return path


def run(arguments: argparse.Namespace) -> int:
    with source_of(arguments) as source:
        project = project_of(arguments, source, arguments.output)
        return running.run_build(project, arguments, Selection(until=arguments.until))
