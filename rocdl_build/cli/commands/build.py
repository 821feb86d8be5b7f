"""rocdl-build build"""

import argparse
import re

from rocdl_build.build.selection import Selection
from rocdl_build.cli import arguments as shared
from rocdl_build.cli import running


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 1 to N, such as 2/4; got '{text}'")
    return int(match[1]), int(match[2])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_project(parser)
    shared.add_selection(parser)
    parser.add_argument("--shard", type=_shard, metavar="I/N", help="only the Ith of N parts of the matrix")
    running.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    selection = Selection((*arguments.kernel,), (*arguments.chip,), arguments.shard, arguments.until)
    return running.run_build(shared.project_of(arguments), arguments, selection)
