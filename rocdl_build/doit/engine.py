"""doit's own machinery, set up to run tasks in threads without a dodo.py."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from doit import dependency
from doit.control import TaskControl
from doit.runner import MThreadRunner

from rocdl_build.build.run import Build
from rocdl_build.doit import state
from rocdl_build.doit.reporters import BuildReporter
from rocdl_build.doit.tasks import TaskMaker
from rocdl_build.errors import Diagnostic
from rocdl_build.graph.rule import AnyRule


class MD5Checker(dependency.MD5Checker):  # type: ignore[misc]
    """doit's own check of a `file_dep`, from any working folder.

    It has the same name because doit forgets a task that another checker has seen, and both share one state file.
    """

    def __init__(self, root: Path) -> None:
        self._root = str(root)

    def exists(self, file_path: str) -> Any:
        return super().exists(os.path.join(self._root, file_path))

    def info(self, file_path: str) -> Any:
        return super().info(os.path.join(self._root, file_path))

    def check_modified(self, file_path: str, file_stat: Any, state: Any) -> Any:
        return super().check_modified(os.path.join(self._root, file_path), file_stat, state)

    def get_state(self, dep: str, current_state: Any) -> Any:
        return super().get_state(os.path.join(self._root, dep), current_state)


class _Dependency(dependency.Dependency):  # type: ignore[misc]
    def status_is_ignore(self, task: object) -> bool:
        """`doit ignore` is for doit. Here it would give a green build with an old binary."""
        return False


class _StateFile(dependency.JsonDB):  # type: ignore[misc]
    """In a large project it is large. So it is never held as one text, and is written only if it has changed."""

    _has_changed = False

    def __init__(self, tasks: dict[str, Any], name: str, **_: object) -> None:
        self.name, self._db = name, tasks

    def set(self, task_id: str, key: str, value: Any) -> None:
        self._has_changed = True
        super().set(task_id, key, value)

    def remove(self, task_id: str) -> None:
        self._has_changed = True
        super().remove(task_id)

    def dump(self) -> None:
        if self._has_changed:
            Path(self.name).unlink(missing_ok=True)  # ext4 waits for the disk when a file is written over
            with open(self.name, "wb", buffering=state.BUFFER_BYTES) as file:
                file.writelines(state.lines_of(self._db))


class _Runner(MThreadRunner):  # type: ignore[misc]
    def __init__(self, build: Build, saved: _Dependency, reporter: BuildReporter, threads: int) -> None:
        super().__init__(saved, reporter, continue_=True, num_process=threads)
        self._build = build

    def get_next_job(self, completed: Any) -> Any:
        return None if self._build.is_dropped else super().get_next_job(completed)


def run_tasks(build: Build, rules: Sequence[AnyRule], tasks: dict[str, Any], threads: int) -> Diagnostic | None:
    """`tasks` is doit's state, which this updates and saves. Gives the ConfigError that a task met, if any."""
    maker, reporter = TaskMaker(build), BuildReporter(build)
    control = TaskControl(maker.tasks_for(rules))
    control.selected_tasks = [rule.name for rule in rules]
    saved = _Dependency(
        functools.partial(_StateFile, tasks),
        str(state.state_file(build.folder)),
        checker_cls=lambda: MD5Checker(build.project.root),
    )
    try:
        _Runner(build, saved, reporter, threads).run_all(control.task_dispatcher())
    except OSError as error:
        build.report(error)
    return reporter.misuse
