"""With no task named, doit runs all of them. This leaves the tests out of such a run, whatever its reporter."""

from collections.abc import Callable, Collection
from typing import Any

from doit import Globals
from doit.dependency import UptodateCalculator
from doit.task import Task

# Nothing depends on it, so it has a turn only when all tasks do.
_LOOKOUT = "_rocdl_build_all"
# doit ignores whatever depends on an ignored task, and keeps what it knows of it.
_IGNORED = "_rocdl_build_ignored"


def guard_tasks(guarded: Callable[[], Collection[str]]) -> list[Task]:
    """They must come before the guarded tasks, since doit takes tasks in order."""
    return [Task(_LOOKOUT, None, uptodate=[_Lookout(guarded)]), Task(_IGNORED, None)]


def is_left_out(task: Task) -> bool:
    return task.name == _IGNORED or _IGNORED in task.task_dep


class _Lookout(UptodateCalculator):  # type: ignore[misc]
    def __init__(self, guarded: Callable[[], Collection[str]]) -> None:
        super().__init__()
        self._guarded = guarded

    def __call__(self, task: Task, values: dict[str, Any]) -> bool:
        tasks, guarded = self.tasks_dict, set(self._guarded())
        others = [other for name, other in tasks.items() if name not in guarded]
        # A task of the user's that depends on a test still gets it, and one that depends on their group gets all.
        needed = guarded & {name for other in others for name in (*other.task_dep, *other.setup_tasks)}
        needed |= {member for name in needed for member in tasks[name].task_dep}
        Globals.dep_manager.ignore(tasks[_IGNORED])
        for name in guarded - needed:
            tasks[name].task_dep.append(_IGNORED)
        return True
