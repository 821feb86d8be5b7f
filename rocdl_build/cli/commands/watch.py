"""rocdl-build watch"""

import argparse
import contextlib
import os
import signal
import sys

from rocdl_build.cli import arguments as shared
from rocdl_build.cli import running
from rocdl_build.cli.resident.watch import Watch
from rocdl_build.spec.project import find_project_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--test", action="store_true", help="after each build, run the tests that it affects")
    shared.add_project(parser)
    shared.add_selection(parser)
    running.add_lasting_arguments(parser)
    parser.set_defaults(no_cache=False, cluster=None)


def run(arguments: argparse.Namespace) -> int:
    arguments.project = find_project_file(arguments.project)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    with contextlib.closing(Watch(arguments)) as watch:
        watch.run()
    print("rocdl-build itself has changed; starting again", flush=True)
    os.execv(sys.executable, sys.orig_argv)
