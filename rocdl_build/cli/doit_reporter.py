"""Printing under plain doit: its usual lines, and each error once at the end."""

import sys
from typing import Any

from doit.reporter import ConsoleReporter

from rocdl_build.cli.output import print_diagnostics
from rocdl_build.cli.running import LogListener
from rocdl_build.tasks.doit_tasks import Blocked, CompileFailed, SessionReporter
from rocdl_build.tasks.session import Session


class DoitListener(LogListener):
    def finished(self, name: str, status: str) -> None:
        """doit prints its own line for each task."""


def reporter_for(session: Session) -> type:
    inner = SessionReporter(session)

    class Reporter(ConsoleReporter):  # type: ignore[misc]
        def add_success(self, task: Any) -> None:
            inner.add_success(task)

        def skip_uptodate(self, task: Any) -> None:
            inner.skip_uptodate(task)
            super().skip_uptodate(task)

        def add_failure(self, task: Any, failure: Any) -> None:
            inner.add_failure(task, failure)
            if not isinstance(failure, CompileFailed | Blocked):
                super().add_failure(task, failure)
            elif task.actions:
                self.write(f"{'blocked' if isinstance(failure, Blocked) else 'failed'} {task.name}\n")

        def complete_run(self) -> None:
            super().complete_run()
            if sys.exc_info()[0] is None:  # not after Ctrl-C
                self.outstream.flush()
                print_diagnostics(session.finish())

    return Reporter
