"""Runs a build for a person or a log: the flags, the progress and the closing line."""

import argparse
import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rocdl_build.build.head_start import head_start
from rocdl_build.build.result import BuildResult, Listener
from rocdl_build.build.selection import Selection
from rocdl_build.build.services import RunOptions
from rocdl_build.cli import arguments as shared
from rocdl_build.cli import standard_input
from rocdl_build.cli.output import as_json, counted, is_terminal, print_diagnostics
from rocdl_build.cli.progress import BarListener, LogListener
from rocdl_build.files import shown
from rocdl_build.spec.project import ProjectSpec

if TYPE_CHECKING:
    from rocdl_build.build.depfile import Depfile


def add_lasting_arguments(parser: argparse.ArgumentParser) -> None:
    """Those that suit a watch too."""
    add = parser.add_argument
    add("-j", "--jobs", type=shared.positive, metavar="N", help="worker processes (default: one per core)")
    add("-v", "--verbose", action="store_true", help="print a line for every task that runs")
    add("--dump-passes", action="store_true", help="keep the IR after each step")
    add("--remote-cache", metavar="URL", help="a shared cache: file://… or s3://…")
    add("--remote-read-only", action="store_true", help="read the shared cache, and never write to it")


def add_arguments(parser: argparse.ArgumentParser, can_stop_early: bool = True) -> None:
    add_lasting_arguments(parser)
    add = parser.add_argument
    add("--summary", type=shared.path, metavar="FILE", help="write what the build did, as JSON")
    if can_stop_early:
        add("--until", metavar="NAME", help="stop after this stage, step or group:NAME")
    add("--no-cache", action="store_true", help="run everything again, and use no earlier result")
    add("--cluster", metavar="ADDRESS", help="send the work to this Dask scheduler")
    shared.add_json(parser)


def options_of(arguments: argparse.Namespace) -> RunOptions:
    return RunOptions(
        jobs=arguments.jobs,
        remote=arguments.remote_cache,
        remote_read_only=arguments.remote_read_only,
        use_cache=not arguments.no_cache,
        cluster=arguments.cluster,
        dump_passes=arguments.dump_passes,
        depfile=_depfile_of(arguments),
    )


def _depfile_of(arguments: argparse.Namespace) -> "Depfile | None":
    """Only `build` has the flag."""
    if getattr(arguments, "depfile", None) is None:
        return None
    from rocdl_build.build.depfile import Depfile

    return Depfile(arguments.depfile, arguments.output)


@contextlib.contextmanager
def progress(arguments: argparse.Namespace) -> Iterator[LogListener]:
    has_bar = is_terminal(sys.stderr) and not arguments.verbose
    listener = BarListener() if has_bar else LogListener(arguments.verbose)
    try:
        yield listener
    finally:
        listener.stop()


def write_summary(result: BuildResult, arguments: argparse.Namespace, more: dict[str, object]) -> None:
    """For --summary and --json."""
    if not (arguments.summary or arguments.json):
        return
    paths = {
        "code_objects": [*map(shown, result.code_objects.values())],
        "stopped_at": [*map(shown, result.stopped_at)],
    }
    summary = as_json({"version": 1} | vars(result) | paths | more)
    if arguments.summary:
        arguments.summary.parent.mkdir(parents=True, exist_ok=True)
        arguments.summary.write_text(summary + "\n", encoding="utf-8")
    if arguments.json:
        print(summary)


def build(project: ProjectSpec, arguments: argparse.Namespace, selection: Selection, listener: Listener) -> BuildResult:
    with head_start(project, options_of(arguments), getattr(arguments, "nursery", None)) as options:
        from rocdl_build.doit.runner import run_build  # the workers load meanwhile

        result = run_build(project, options, selection, listener)
    return dataclasses.replace(result, diagnostics=standard_input.renamed(result.diagnostics))


def run_build(project: ProjectSpec, arguments: argparse.Namespace, selection: Selection) -> int:
    with progress(arguments) as listener:
        result = build(project, arguments, selection, listener)
    return report(result, project, arguments, selection)


def report(result: BuildResult, project: ProjectSpec, arguments: argparse.Namespace, selection: Selection) -> int:
    """Gives the exit status."""
    print_diagnostics(result.diagnostics)
    write_summary(result, arguments, {})
    if not arguments.json:
        for path in result.stopped_at:
            print(shown(path))
        print(closing_line(result, project, selection))
    return 0 if result.ok else 1


def closing_line(result: BuildResult, project: ProjectSpec, selection: Selection) -> str:
    failures = f"{counted(result.tasks['failed'], 'task')} failed; " if not result.ok else ""
    made = f"stopped after {selection.until}" if selection.until else counted(len(result.code_objects), "code object")
    runs = counted(result.codegen_runs, "back-end run")
    return f"{failures}{made} in {shown(project.directory)} ({runs}, {result.seconds:.1f} s)"
