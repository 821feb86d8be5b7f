"""doit's reporters: how a build hears of each task's end."""

import sys
from collections.abc import Callable
from typing import Any

from doit.exceptions import TaskFailed, UnmetDependency
from doit.reporter import ConsoleReporter
from doit.task import Task

from rocdl_build.build.run import Build
from rocdl_build.doit.named_only import is_left_out
from rocdl_build.doit.tasks import CompileFailed, Tasks
from rocdl_build.errors import Diagnostic


class BuildReporter:
    """Prints nothing."""

    def __init__(self, build: Build) -> None:
        self._build = build
        self.misuse: Diagnostic | None = None

    def add_success(self, task: Task) -> None:
        if rule := self._build.rule_named(task.name):
            self._build.settle(rule, "built" if rule.name in self._build.maker.made else "cached")

    def skip_uptodate(self, task: Task) -> None:
        if rule := self._build.rule_named(task.name):
            self._build.settle(rule, "up-to-date")

    def add_failure(self, task: Task, failure: Any) -> None:
        if (rule := self._build.rule_named(task.name)) is None:
            return
        if isinstance(failure, UnmetDependency):
            self._build.settle(rule, "blocked")
        elif isinstance(failure, CompileFailed):
            self._build.settle(rule, "failed", failure.diagnostics)
            if failure.is_misuse:
                self.misuse = failure.diagnostics[0]
        else:
            self._build.settle(rule, "failed", [Diagnostic("error", failure.get_msg().strip())])

    def _ignore(self, *arguments: object) -> None:
        pass

    get_status = execute_task = skip_ignore = teardown_task = complete_run = _ignore

    def runtime_error(self, message: str) -> None:
        raise RuntimeError(message)


def console_reporter(
    build: Build, is_ours: Callable[[str], bool], meet: Callable[[Tasks, list[str]], None], finish: Callable[[], bool]
) -> type:
    """doit's usual lines, with each of our errors once, at the end. `finish` prints those, and says if all is well."""
    inner = BuildReporter(build)

    class Reporter(ConsoleReporter):  # type: ignore[misc]
        # A task of the user's met what doit calls an error, as opposed to a failure.
        has_users_error = False

        def initialize(self, tasks: Tasks, selected_tasks: list[str]) -> None:
            meet(tasks, selected_tasks)

        def add_success(self, task: Task) -> None:
            inner.add_success(task)

        def skip_uptodate(self, task: Task) -> None:
            inner.skip_uptodate(task)
            super().skip_uptodate(task)

        def skip_ignore(self, task: Task) -> None:
            if not is_left_out(task):
                super().skip_ignore(task)

        def add_failure(self, task: Task, failure: Any) -> None:
            inner.add_failure(task, failure)
            if not is_ours(task.name):
                self.has_users_error |= not isinstance(failure, TaskFailed | UnmetDependency)
                super().add_failure(task, failure)
            elif task.actions:
                self.write(f"{'blocked' if isinstance(failure, UnmetDependency) else 'failed'} {task.name}\n")

        def complete_run(self) -> None:
            super().complete_run()
            if sys.exc_info()[0] is not None:
                return  # Ctrl-C, say
            self.outstream.flush()
            is_ok = finish()
            if inner.misuse:
                raise SystemExit(2)
            if not (is_ok or self.has_users_error):
                # doit would give 2, because a failed kernel blocks other tasks. Here 2 means misuse.
                raise SystemExit(1)

    return Reporter
