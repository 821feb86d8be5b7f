"""A build's progress, for a log or for a terminal."""

import sys
import time
from typing import Any

from rocdl_build.build.result import Listener, Status
from rocdl_build.cli.output import console
from rocdl_build.graph.test import TEST_GROUPS

_NAMED_TASKS = 20
_COUNT_SECONDS = 10


class WaitListener(Listener):
    """For plain doit, which prints its own line for each task."""

    def waiting(self, folder: str) -> None:
        print(f"waiting for another build of {folder}", file=sys.stderr, flush=True)


class LogListener(WaitListener):
    """Unless it is verbose, it names only the first few tasks, and then counts them now and again."""

    def __init__(self, is_verbose: bool = False) -> None:
        self.total = self.done = self._named = 0
        self._is_verbose, self._last_line = is_verbose, time.monotonic()

    def started(self, total: int) -> None:
        self.total = total

    def finished(self, name: str, status: Status) -> None:
        self.done += 1
        if status != "failed" and (status not in ("built", "cached") or name.startswith(("stage:", "manifest"))):
            return
        self._named += 1
        if self._is_verbose or self._named <= _NAMED_TASKS:
            is_test = name.partition(":")[0] in TEST_GROUPS.values()
            self._print(f"{'passed' if is_test and status == 'built' else status:<6} {name}")
        elif self._named == _NAMED_TASKS + 1:
            self._print("and more; --verbose names every task")
        elif time.monotonic() - self._last_line > _COUNT_SECONDS:
            self._print(f"{self.done} of {self.total} tasks")

    def _print(self, line: str) -> None:
        self._last_line = time.monotonic()
        print(line, file=sys.stderr, flush=True)

    def stop(self) -> None:
        pass


class BarListener(LogListener):
    """The bar appears with the first real work, so that a build with nothing to do does not import rich."""

    def __init__(self) -> None:
        super().__init__()
        self.bar: Any = None

    def finished(self, name: str, status: Status) -> None:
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
