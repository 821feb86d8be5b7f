"""A build's rules as doit tasks."""

import functools
import inspect
import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import msgspec
from doit.action import BaseAction
from doit.dependency import UptodateCalculator
from doit.exceptions import TaskFailed
from doit.task import DelayedLoader, Task

from rocdl_build.artifacts.layout import is_output
from rocdl_build.build.freshness import Standing
from rocdl_build.build.run import Build, Misuse
from rocdl_build.doit import state
from rocdl_build.errors import BuildError
from rocdl_build.graph.graph import kernel_of
from rocdl_build.graph.rule import AnyRule, task_name

Tasks = dict[str, Task]
_SELECTIONS = {
    "kernel": "Everything for one kernel: kernel:NAME",
    "chip": "Every code object for one target: chip:NAME",
}
# With `-P process` doit pickles the tasks that are made while it runs, so actions find their maker by number.
_makers: "weakref.WeakValueDictionary[int, TaskMaker]" = weakref.WeakValueDictionary()


class CompileFailed(TaskFailed):  # type: ignore[misc]
    def __init__(self, error: BuildError) -> None:
        super().__init__(str(error))
        self.diagnostics, self.is_misuse = error.diagnostics, isinstance(error, Misuse)


class TaskMaker:
    """Paths in tasks are relative to the project's folder, as a dodo.py has them."""

    def __init__(self, build: Build, before_check: Callable[[Tasks], None] | None = None) -> None:
        """`before_check` is shown all of doit's tasks before each of ours is asked whether it is up to date."""
        self.build, self.before_check = build, before_check
        self._made: dict[str, Task] = {}
        _makers[id(self)] = self
        self._folder = os.path.relpath(build.folder.path, build.project.root)

    def tasks(self, modules: Mapping[str, Sequence[str]], further: Sequence[AnyRule] = ()) -> Iterator[Task]:
        """`modules` names each kernel's gpu modules, as far as they are known, and so its files."""
        graph = self.build.graph
        members: dict[str, list[str]] = {}
        summaries = dict(_SELECTIONS)
        targets: dict[str, list[str]] = {}
        for rule in (*graph.rules.values(), *further):
            targets[rule.name] = rule.targets(modules.get(kernel_of(rule), ()))
            task = self._task(
                rule, targets[rule.name], [name for parent in rule.parents for name in targets[parent.name]]
            )
            if task.subtask_of:
                members.setdefault(task.subtask_of, []).append(task.name)
                summaries[task.subtask_of] = rule.summary
            yield task
        selections = {task_name("kernel", name): list(rules) for name, rules in graph.by_kernel.items()}
        for target in graph.targets:
            selections.setdefault(f"chip:{target.plan.target.folder}", []).extend(graph.of_target(target))
        for name, rules in selections.items():
            group = name.partition(":")[0]
            members.setdefault(group, []).append(name)
            yield Task(name, None, task_dep=[rule.name for rule in rules], subtask_of=group)
        for group, names in members.items():
            yield Task(group, None, task_dep=names, has_subtask=True, doc=summaries[group])

    def tasks_for(self, rules: Sequence[AnyRule]) -> list[Task]:
        """Only these, for a run without a dodo.py. A parent that is not among them must be up to date."""
        return self._without_settled_parents([self._task(rule, (), ()) for rule in rules])

    def _without_settled_parents(self, tasks: list[Task]) -> list[Task]:
        """A rule that was found up to date beforehand has no task to wait for."""
        for task in tasks:
            task.task_dep = [name for name in task.task_dep if name in self._made]
        return tasks

    def output_path(self, name: str) -> str:
        return name if self._folder == "." else f"{self._folder}/{name}"

    def _input_path(self, path: Path) -> str:
        return os.path.relpath(path, self.build.project.root)

    def _file_deps(self, rule: AnyRule, parents_files: Sequence[str]) -> set[str]:
        used = [self.output_path(name) for name in parents_files if is_output(name) and rule.depends_on(name)]
        return {*used, *map(self._input_path, (*rule.inputs, *rule.outside_inputs))}

    def _task(self, rule: AnyRule, targets: Sequence[str], parents_files: Sequence[str], owner: str = "") -> Task:
        group, is_member, _ = rule.name.partition(":")
        task = Task(
            rule.name,
            [_Run(self, rule.name, owner)],
            file_dep=list(self._file_deps(rule, parents_files)),
            targets=list(map(self.output_path, targets)),
            task_dep=[parent.name for parent in rule.parents],
            uptodate=[_UpToDate(self, rule)],
            clean=[_Clean(self, rule.name)],
            subtask_of=group if is_member else None,
            doc=None if is_member else rule.summary,
            # doit calls this once the task's dependencies have had their turn.
            loader=DelayedLoader(_Spawn(self, rule.name)) if rule.spawns else None,
        )
        task.value_savers.append(functools.partial(self._learn, rule, task))
        self._made[rule.name] = task
        return task

    def spawned_tasks(self, name: str) -> Iterator[Task] | None:
        """Makes the named task wait for them. Gives None for none, since doit reads an empty generator as a group."""
        owner = self.build.rule_named(name)
        assert owner is not None
        spawned = self.build.spawn(owner)
        self._made[name].task_dep += [rule.name for rule in spawned]
        tasks = self._without_settled_parents([self._task(rule, (), (), owner=name) for rule in spawned])
        return (task for task in tasks) if tasks else None

    def _learn(self, rule: AnyRule, task: Task) -> dict[str, Any]:
        """doit calls this in its own process, even if the task ran in a fork."""
        if outcome := state.saved_outcome(task.values):
            self.build.learn(rule, outcome)
        return {}

    def is_up_to_date(self, rule: AnyRule, task: Task, values: dict[str, Any]) -> bool:
        known = self.build.known
        if not known.is_ready_for(rule):
            return not self._standing.reasons.get(rule.name, True)  # asked out of order, as by `doit info`
        is_fresh = self.build.is_up_to_date(rule, state.saved_outcome(values))
        # What was foretold when the tasks were made gives way to what is known now.
        task.file_dep = self._file_deps(rule, [name for parent in rule.parents for name in known.files(parent)])
        if is_fresh:
            task.targets = list(map(self.output_path, filter(is_output, known.files(rule))))
        return is_fresh

    @functools.cached_property
    def _standing(self) -> Standing:
        return self.build.standing(state.read_outcomes(self.build.folder))


class _ByName:
    """Holds nothing that cannot be pickled."""

    def __init__(self, maker: TaskMaker, name: str, owner: str = "") -> None:
        self._maker_id, self.name, self.owner = id(maker), name, owner

    @property
    def maker(self) -> TaskMaker:
        return _makers[self._maker_id]


class _Spawn(_ByName):
    def __call__(self) -> Iterator[Task] | None:
        return self.maker.spawned_tasks(self.name)


class _Run(_ByName, BaseAction):  # type: ignore[misc]
    """doit's own Python action swaps sys.stdout, which is not safe in threads."""

    out = err = result = None
    values: dict[str, Any]

    def execute(self, out: object = None, err: object = None) -> CompileFailed | None:
        build = self.maker.build
        try:
            rule = build.rule_named(self.name) or build.spawn_again(self.owner, self.name)
            self.values = msgspec.to_builtins(build.run(rule))
        except BuildError as error:
            return CompileFailed(error)
        return None

    def __str__(self) -> str:
        return f"rocdl-build {self.name}"


class _Clean(_ByName, BaseAction):  # type: ignore[misc]
    def execute(self, out: TextIO, err: object = None) -> None:
        for name in self.maker.build.clean(self.name):
            print(f"{self.name} - kept '{self.maker.output_path(name)}', which was edited", file=out)

    def __str__(self) -> str:
        return f"remove what {self.name} wrote"


class _UpToDate(UptodateCalculator):  # type: ignore[misc]
    """doit's own test trusts mtimes and never looks at a target's content, so each rule answers for itself too."""

    # doit asks each task's test for its signature, and working that out is a fifth of a quiet build.
    __signature__ = inspect.signature(lambda task, values: None)

    def __init__(self, maker: TaskMaker, rule: AnyRule) -> None:
        super().__init__()
        self._maker, self._rule = maker, rule

    def __call__(self, task: Task, values: dict[str, Any]) -> bool:
        if self._maker.before_check:
            self._maker.before_check(self.tasks_dict)
        return self._maker.is_up_to_date(self._rule, task, values)
