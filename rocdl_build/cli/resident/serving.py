"""Runs a caller's `rocdl-build build` in the watch."""

import argparse
import contextlib
import io
import os
from collections.abc import Callable
from pathlib import Path

from rocdl_build.build.run import Dropped
from rocdl_build.cli import main, running
from rocdl_build.cli.commands.build import project_of, selection_of
from rocdl_build.cli.resident.builder import Builder, Verdict, supervised
from rocdl_build.cli.resident.door import Caller
from rocdl_build.cli.resident.standing_in import standing_in
from rocdl_build.doit.runner import run_goals
from rocdl_build.errors import ConfigError
from rocdl_build.spec.project import find_project_file


def serve(caller: Caller, builder: Builder, own: argparse.Namespace, must_stop: Callable[[], bool]) -> None:
    """`own` has the watch's arguments. A caller that gets no status goes on alone."""

    def verdict() -> Verdict:
        return (lambda rule: True) if caller.has_left() or must_stop() else None

    def run(arguments: argparse.Namespace) -> int:
        project, selection = project_of(arguments), selection_of(arguments)
        with (
            running.progress(arguments) as listener,
            builder.open(project, arguments, listener, selection.kernels_of(project)) as build,
            supervised(build, verdict),
        ):
            result = run_goals(build, selection.goals(build.graph))
        return running.report(result, project, arguments, selection)

    with contextlib.suppress(OSError, Dropped), standing_in(caller) as output:
        if not caller.has_left() and (arguments := _taken(caller.request.arguments, own.project)):
            status = main.reported(run, arguments)
            caller.tell("", output.getvalue(), status)


def _taken(words: list[str], project_file: Path) -> argparse.Namespace | None:
    """None for a build that is better off alone."""
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            arguments = main.parse(words)
        if find_project_file(arguments.project) != project_file:
            return None
    except (SystemExit, ConfigError):
        return None
    written = [path for path in (arguments.summary, arguments.depfile) if path]
    if arguments.no_cache or arguments.cluster or any(map(_is_of_a_process, written)):
        return None
    return arguments


def _is_of_a_process(path: Path) -> bool:
    """Here, /dev/stdout would be the watch's own."""
    return path.is_symlink() or os.path.realpath(path.parent).startswith(("/dev", "/proc"))
