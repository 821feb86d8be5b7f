"""A build's progress, for a log or for a terminal."""

import sys
from typing import Any

from rocdl_build.build.result import Listener, Status
from rocdl_build.cli.output import console
from rocdl_build.graph.test import TEST_GROUPS


class WaitListener(Listener):
    """For plain doit, which prints its own line for each task."""

    def waiting(self, folder: str) -> None:
        print(f"waiting for another build of {folder}", file=sys.stderr, flush=True)


class LogListener(WaitListener):
    def finished(self, name: str, status: Status) -> None:
        if status == "failed" or (status in ("built", "cached") and not name.startswith(("stage:", "manifest"))):
            is_test = name.partition(":")[0] in TEST_GROUPS.values()
            word = "passed" if is_test and status == "built" else status
            print(f"{word:<6} {name}", file=sys.stderr, flush=True)

    def stop(self) -> None:
        pass


class BarListener(LogListener):
    """The bar appears with the first real work, so that a build with nothing to do does not import rich."""

    def __init__(self) -> None:
        self.total = self.done = 0
        self.bar: Any = None

    def started(self, total: int) -> None:
        self.total = total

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
