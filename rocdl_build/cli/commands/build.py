"""rocdl-build build"""

import argparse

from rocdl_build.build.selection import Selection
from rocdl_build.cli import arguments as shared
from rocdl_build.cli import running
from rocdl_build.spec.formats import OutputTable
from rocdl_build.spec.project import ProjectSpec, Replacements, find_project_file, load_project
from rocdl_build.spec.toml_file import keys_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_project(parser)
    shared.add_selection(parser)
    shared.add_shard(parser)
    add = parser.add_argument
    add("-o", "--output", type=shared.path, metavar="DIR", help="where outputs go, in place of build.directory")
    add("--build-chips", action="append", default=[], metavar="NAMES", help="the chips, in place of build.chips")
    add("--emit", action="append", default=[], choices=keys_of(OutputTable), help="turn on a key of [output]")
    add("--depfile", type=shared.path, metavar="FILE", help="write the inputs of DIR/manifest.json, for Make or Ninja")
    running.add_arguments(parser)


def project_of(arguments: argparse.Namespace) -> ProjectSpec:
    replacements = Replacements(arguments.output, arguments.build_chips, arguments.emit)
    return load_project(find_project_file(arguments.project), dict(arguments.set), replacements)


def selection_of(arguments: argparse.Namespace) -> Selection:
    return Selection((*arguments.kernel,), (*arguments.chip,), arguments.shard, arguments.until)


def run(arguments: argparse.Namespace) -> int:
    return running.run_build(project_of(arguments), arguments, selection_of(arguments))
