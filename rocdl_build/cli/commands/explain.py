"""rocdl-build explain"""

import argparse
import contextlib

from rocdl_build.build.run import Build
from rocdl_build.build.selection import Selection
from rocdl_build.build.services import RunOptions
from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import counted, print_json
from rocdl_build.doit.state import read_outcomes
from rocdl_build.graph.graph import with_ancestors


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_project(parser)
    shared.add_selection(parser)
    shared.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    with contextlib.closing(Build(shared.project_of(arguments), RunOptions(use_remote=False))) as build:
        saved = read_outcomes(build.folder)
        standing = build.standing(saved)
        goals = Selection(tuple(arguments.kernel), tuple(arguments.chip)).goals(build.graph)
    chosen = {rule.name for rule in with_ancestors(goals)}
    reasons_by_task = {name: why for name, why in standing.reasons.items() if standing.owners.get(name, name) in chosen}
    latest = max((saved[name].build for name in reasons_by_task if name in saved), default=0)
    would_run = {name: reasons for name, reasons in reasons_by_task.items() if reasons}
    ran = {name: saved[name].reasons for name in reasons_by_task if name in saved and saved[name].build == latest}
    if arguments.json:
        print_json({"would_run": would_run, "ran": ran})
        return 0
    if not would_run:
        print("Everything is up to date.", end=" ")
    heading = "The next build would run" if would_run else "The last build that did any work ran"
    print(f"{heading} {counted(len(would_run or ran), 'task')}:")
    for name, reasons in (would_run or ran).items():
        print(f"  {name}: {'; '.join(reasons)}")
    return 0
