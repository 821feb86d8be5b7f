"""Runs a build for a person or a log: the flags, the progress and the closing line."""

import argparse
import sys
from pathlib import Path
from typing import Any

from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import as_json, console, counted, is_terminal, print_diagnostics
from rocdl_build.files import shown
from rocdl_build.spec.project import ProjectSpec
from rocdl_build.tasks import drive
from rocdl_build.tasks.engine import RunOptions
from rocdl_build.tasks.session import Listener


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-j", "--jobs", type=shared.positive, metavar="N", help="worker processes (default: one per core)")
    add("--summary", type=Path, metavar="FILE", help="write what the build did, as JSON")
    add("--until", metavar="STAGE", help="stop after this stage")
    add("--dump-passes", action="store_true", help="keep the IR after each step")
    add("--remote-cache", metavar="URL", help="a shared cache: file://… or s3://…")
    add("--remote-read-only", action="store_true", help="read the shared cache, and never write to it")
    add("--cluster", metavar="ADDRESS", help="send the work to this Dask scheduler")
    shared.add_json(parser)


class LogListener(Listener):
    def waiting(self, folder: str) -> None:
        print(f"waiting for another build of {folder}", file=sys.stderr, flush=True)

    def finished(self, name: str, status: str) -> None:
        if status == "failed" or (status in ("built", "cached") and not name.startswith(("stage:", "manifest"))):
            print(f"{status:<6} {name}", file=sys.stderr, flush=True)

    def stop(self) -> None:
        pass


class BarListener(LogListener):
    """The bar appears with the first real work, so that a build with nothing to do does not import rich."""

    def __init__(self) -> None:
        self.total = self.done = 0
        self.bar: Any = None

    def started(self, total: int) -> None:
        self.total = total

    def finished(self, name: str, status: str) -> None:
        self.done += 1
        if self.bar is None and status != "up-to-date":
            from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

            columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False))
            self.bar = Progress(*columns, console=console(sys.stderr), transient=True)
            self.bar.add_task("", total=self.total)
            self.bar.start()
        if self.bar is not None:
            self.bar.update(self.bar.task_ids[0], completed=self.done, description=name)

    def stop(self) -> None:
        if self.bar is not None:
            self.bar.stop()


def run_build(project: ProjectSpec, arguments: argparse.Namespace, selection: drive.Selection) -> int:
    options = RunOptions(
        jobs=arguments.jobs,
        remote=arguments.remote_cache,
        remote_read_only=arguments.remote_read_only,
        cluster=arguments.cluster,
        dump_passes=arguments.dump_passes,
    )
    listener = BarListener() if is_terminal(sys.stderr) else LogListener()
    try:
        result = drive.build(project, options, selection, listener)
    finally:
        listener.stop()
    print_diagnostics(result.diagnostics)
    if arguments.summary or arguments.json:
        summary = as_json({"version": 1} | vars(result) | {"code_objects": [*map(shown, result.code_objects.values())]})
        if arguments.summary:
            arguments.summary.parent.mkdir(parents=True, exist_ok=True)
            arguments.summary.write_text(summary + "\n", encoding="utf-8")
        if arguments.json:
            print(summary)
    if not arguments.json:
        failures = f"{counted(result.tasks['failed'], 'task')} failed; " if not result.ok else ""
        made = (
            f"stopped after {selection.until}" if selection.until else counted(len(result.code_objects), "code object")
        )
        runs = counted(result.codegen_runs, "back-end run")
        print(f"{failures}{made} in {shown(project.directory)} ({runs}, {result.seconds:.1f} s)")
    return 0 if result.ok else 1
