"""Runs a build without a dodo.py. Only the rules that may have to run become doit tasks."""

import collections
import contextlib
import os
from collections.abc import Sequence
from typing import Any, cast

from rocdl_build.build.recalling import recalled
from rocdl_build.build.result import BuildResult, Listener
from rocdl_build.build.run import Build, Dropped
from rocdl_build.build.scheduling import longest_first
from rocdl_build.build.selection import Selection
from rocdl_build.build.services import RunOptions
from rocdl_build.doit import state
from rocdl_build.errors import ConfigError
from rocdl_build.graph.graph import with_ancestors
from rocdl_build.graph.rule import AnyRule
from rocdl_build.spec.project import ProjectSpec


def run_build(
    project: ProjectSpec, options: RunOptions, selection: Selection, listener: Listener | None = None
) -> BuildResult:
    """Raises ConfigError."""
    with contextlib.closing(Build(project, options, listener, selection.kernels_of(project))) as build:
        return run_goals(build, selection.goals(build.graph))


def run_goals(build: Build, goals: Sequence[AnyRule]) -> BuildResult:
    """Raises ConfigError, and Dropped."""
    build.prepare_for(goals)
    threads = build.services.threads()
    build.lock()
    rules = with_ancestors(goals)
    build.listener.started(len(rules))
    state_file, misuse = state.state_file(build.folder), None
    with recalled(build, rules, state_file) as unknown:
        tasks: dict[str, Any] = state.read_tasks(state_file) if unknown else {}
        saved = state.SavedOutcomes(tasks)
        if open_rules := [rule for rule in unknown if not build.adopt_if_up_to_date(rule, saved)]:
            from rocdl_build.doit.engine import run_tasks  # a build with nothing to do does not load doit

            if build.graph.manifest in open_rules:
                build.prepare_manifest()
            misuse = run_tasks(build, longest_first(open_rules, build.graph), tasks, threads)
        if unknown:
            with contextlib.suppress(OSError):
                os.utime(state_file)  # its time tells the next build whether to start workers early
    if build.is_dropped:
        raise Dropped
    # A remembered rule is current even if the state lost it after the memory had looked.
    result = build.finish(lambda: collections.ChainMap(build.known.by_name, cast(Any, saved)))
    if misuse:
        raise ConfigError(misuse.message, misuse.file, misuse.line, misuse.column)
    return result
