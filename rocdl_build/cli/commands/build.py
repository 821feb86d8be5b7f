"""rocdl-build build"""

import argparse

from rocdl_build.build.selection import Selection
from rocdl_build.cli import arguments as shared
from rocdl_build.cli import running


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_project(parser)
    shared.add_selection(parser)
    shared.add_shard(parser)
    running.add_arguments(parser)


def selection_of(arguments: argparse.Namespace) -> Selection:
    return Selection((*arguments.kernel,), (*arguments.chip,), arguments.shard, arguments.until)


def run(arguments: argparse.Namespace) -> int:
    return running.run_build(shared.project_of(arguments), arguments, selection_of(arguments))
