"""rocdl-build explain"""

import argparse

from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import counted, print_json
from rocdl_build.tasks.engine import RunOptions
from rocdl_build.tasks.session import Session
from rocdl_build.tasks.state import read_outcomes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_project(parser)
    shared.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    session = Session(shared.project_of(arguments), RunOptions(use_remote=False))
    session.close()
    saved = read_outcomes(session.state_file)
    latest = max((outcome.build for outcome in saved.values()), default=0)
    would_run = {node.name: reasons for node, reasons in session.explain(saved).items() if reasons}
    ran = {name: saved[name].reasons for name in session.graph.nodes if name in saved and saved[name].build == latest}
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
