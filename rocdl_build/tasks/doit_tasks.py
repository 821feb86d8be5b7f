"""A session's nodes as doit tasks."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import doit.runner
from doit.action import BaseAction
from doit.exceptions import TaskFailed, UnmetDependency
from doit.task import Task

from rocdl_build.errors import BuildError, Diagnostic
from rocdl_build.tasks.node import Node, task_safe
from rocdl_build.tasks.session import Session

_GROUPS = {
    "stage": "Intermediate .mlir files",
    "hsaco": "Code objects, by kernel and target",
    "listing": "Assembly and LLVM IR",
    "bundle": "Offload bundles",
    "header": "C headers",
    "host": "Host modules and objects",
    "kernel": "Everything for one kernel: kernel:NAME",
    "chip": "Every code object for one target: chip:NAME",
}


class CompileFailed(TaskFailed):  # type: ignore[misc]
    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__("\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics


class Blocked(UnmetDependency, TaskFailed):  # type: ignore[misc]
    """doit exits with 2 when a failed task blocks another. Here 2 means misuse, so it counts as a failure."""


doit.runner.UnmetDependency = Blocked


class NodeAction(BaseAction):  # type: ignore[misc]
    """doit's own Python action swaps sys.stdout, which is not safe in threads."""

    def __init__(self, session: Session, node: Node) -> None:
        self.session, self.node = session, node
        self.out = self.err = self.result = None
        self.values: dict[str, Any] = {}

    def execute(self, out: object = None, err: object = None) -> CompileFailed | None:
        try:
            self.values = self.session.run(self.node)
        except BuildError as error:
            return CompileFailed(error.diagnostics)
        return None

    def __str__(self) -> str:
        return f"rocdl-build {self.node.name}"


class _Clean(NodeAction):
    def execute(self, out: object = None, err: object = None) -> None:
        self.session.folder.retract(self.node.name, self.node.folder)


def make_tasks(session: Session, targets: Mapping[Node, list[str]] | None = None) -> Iterator[Task]:
    """`targets` names each node's files, for the tasks of a dodo.py that depend on them."""
    graph = session.graph
    members: dict[str, list[str]] = {}
    for node in graph.nodes.values():
        is_member = node is not graph.manifest
        if is_member:
            members.setdefault(node.group, []).append(node.name)
        yield Task(
            node.name,
            [NodeAction(session, node)],
            targets=targets[node] if targets else (),
            task_dep=[parent.name for parent in node.parents],
            uptodate=[_UpToDate(session, node)],
            clean=[_Clean(session, node)],
            subtask_of=node.group if is_member else None,
            doc=None if is_member else "Everything, and the manifest of it",
        )
    selections = {f"kernel:{task_safe(name)}": nodes for name, nodes in graph.by_kernel.items()}
    for last in graph.manifest.ends:
        selections.setdefault(f"chip:{last.plan.target.folder}", []).extend(graph.of_target(last))
    for name, nodes in selections.items():
        group = name.partition(":")[0]
        members.setdefault(group, []).append(name)
        yield Task(name, None, task_dep=[node.name for node in nodes], subtask_of=group)
    for group, names in members.items():
        yield Task(group, None, task_dep=names, has_subtask=True, doc=_GROUPS[group])


class _UpToDate:
    """doit's own test trusts mtimes and never looks at a target's content, so each node answers for itself."""

    # doit asks each task's test for its signature, and working that out is a fifth of a quiet build.
    __signature__ = inspect.signature(lambda task, values: None)

    def __init__(self, session: Session, node: Node) -> None:
        self.session, self.node = session, node

    def __call__(self, task: Task, values: dict[str, Any]) -> bool:
        return self.session.is_up_to_date(self.node, values)


class SessionReporter:
    """Tells the session how each of its tasks ended."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def _node(self, task: Task) -> Node | None:
        return self.session.graph.nodes.get(task.name)

    def add_success(self, task: Task) -> None:
        if node := self._node(task):
            self.session.settle(node, "built" if node.was_computed else "cached", task.values)

    def skip_uptodate(self, task: Task) -> None:
        if node := self._node(task):
            self.session.settle(node, "up-to-date")

    def add_failure(self, task: Task, failure: Any) -> None:
        if (node := self._node(task)) and isinstance(failure, Blocked):
            self.session.settle(node, "blocked")
        elif node:
            errors = getattr(failure, "diagnostics", None) or [Diagnostic("error", failure.get_msg())]
            self.session.settle(node, "failed", errors=errors)

    def _ignore(self, *arguments: object) -> None:
        pass

    get_status = execute_task = skip_ignore = teardown_task = complete_run = _ignore

    def runtime_error(self, message: str) -> None:
        raise RuntimeError(message)
