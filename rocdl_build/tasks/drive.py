"""Runs a session's tasks with doit, without a dodo.py."""

import collections
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from doit.control import TaskControl
from doit.dependency import Dependency, JsonDB
from doit.runner import MThreadRunner

from rocdl_build.errors import ConfigError, Diagnostic, unknown
from rocdl_build.spec import chips
from rocdl_build.spec.origin import flag
from rocdl_build.spec.project import ProjectSpec
from rocdl_build.tasks.doit_tasks import SessionReporter, make_tasks
from rocdl_build.tasks.engine import RunOptions
from rocdl_build.tasks.graph import Graph
from rocdl_build.tasks.node import Node
from rocdl_build.tasks.session import SUCCESSES, Listener, Session
from rocdl_build.tasks.stage_nodes import StageNode
from rocdl_build.tasks.state import CheckedCodec


@dataclass(frozen=True)
class Selection:
    kernels: Sequence[str] = ()
    chips: Sequence[str] = ()
    shard: tuple[int, int] | None = None
    until: str | None = None


@dataclass(frozen=True)
class BuildResult:
    ok: bool
    # The (gpu module, target) pairs that went through LLVM's back end in this build.
    codegen_runs: int
    # By (kernel, target ID, gpu module).
    code_objects: dict[tuple[str, str, str], Path]
    diagnostics: tuple[Diagnostic, ...]
    # How many tasks were built, cached, up-to-date, failed and blocked.
    tasks: dict[str, int]
    remote_hits: int
    remote_uploads: int
    seconds: float


def select_ends(graph: Graph, selection: Selection) -> list[StageNode]:
    """The last stage of each selected (kernel, target)."""
    ends = graph.manifest.ends
    for name in selection.kernels:
        if not any(_is_kernel(known, name) for known in graph.by_kernel):
            raise ConfigError(unknown("kernel", name, graph.by_kernel))
    if selection.kernels:
        ends = [last for last in ends if any(_is_kernel(last.root.folder, name) for name in selection.kernels)]
    if selection.chips:
        rules = [chips.matcher(name, flag("--chip")) for name in selection.chips]
        for name, rule in zip(selection.chips, rules, strict=True):
            if not any(chips.matches(last.plan.target, *rule) for last in ends):
                raise ConfigError(f"--chip: '{name}' is not among the targets of these kernels")
        ends = [last for last in ends if any(chips.matches(last.plan.target, *rule) for rule in rules)]
    return graph.in_shard(ends, *selection.shard) if selection.shard else ends


def _is_kernel(folder: str, name: str) -> bool:
    return folder == name or folder.startswith(f"{name}.")


def _goals(graph: Graph, selection: Selection) -> list[Node]:
    if selection == Selection():
        return [graph.manifest]
    ends = select_ends(graph, selection)
    if selection.until is not None:
        return graph.until(ends, selection.until) if ends else []
    if selection.chips or selection.shard:
        return [node for last in ends for node in graph.of_target(last)]
    return [node for name in dict.fromkeys(last.root.folder for last in ends) for node in graph.by_kernel[name]]


def _with_ancestors(goals: list[Node]) -> set[Node]:
    found: set[Node] = set()
    waiting = list(goals)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.parents
    return found


def build(
    project: ProjectSpec, options: RunOptions, selection: Selection, listener: Listener | None = None
) -> BuildResult:
    started = time.perf_counter()
    session = Session(project, options, listener)
    try:
        goals = _goals(session.graph, selection)
        threads = session.engine.threads
        session.lock()
        session.listener.started(len(_with_ancestors(goals)))
        control = TaskControl(list(make_tasks(session)))
        control.selected_tasks = list(dict.fromkeys(node.name for node in goals))
        state = Dependency(JsonDB, str(session.state_file), codec_cls=CheckedCodec)
        runner = MThreadRunner(state, SessionReporter(session), continue_=True, num_process=threads)
        try:
            runner.run_all(control.task_dispatcher())
        except OSError as error:
            session.report(error)
        diagnostics = session.finish()
    finally:
        session.close()
    if session.misuse:
        raise session.misuse
    return _result(session, diagnostics, time.perf_counter() - started)


def _result(session: Session, diagnostics: list[Diagnostic], seconds: float) -> BuildResult:
    counts = collections.Counter(session.statuses.values())
    code_objects = {
        (last.root.folder, last.plan.target.id, name.rpartition("/")[2][: -len(".hsaco")]): session.folder.path / name
        for last in session.graph.manifest.ends
        if session.statuses.get(last) in SUCCESSES
        for name in last.outcome.files
        if name.endswith(".hsaco")
    }
    remote = session.engine.cache.remote
    return BuildResult(
        ok=not counts["failed"] and not any(item.severity == "error" for item in diagnostics),
        codegen_runs=len(session.engine.codegen_runs),
        code_objects=code_objects,
        diagnostics=tuple(diagnostics),
        tasks={status: counts[status] for status in (*SUCCESSES, "failed", "blocked")},
        remote_hits=remote.hits if remote else 0,
        remote_uploads=remote.uploads if remote else 0,
        seconds=seconds,
    )
