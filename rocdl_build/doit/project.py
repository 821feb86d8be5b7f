"""A project inside a user's dodo.py, beside tasks that may write its sources or read its outputs."""

import atexit
import contextlib
import fnmatch
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from doit.exceptions import InvalidTask, TaskFailed
from doit.task import Task

from rocdl_build.build.discovery import gpu_modules
from rocdl_build.build.planning import plan_graph
from rocdl_build.build.result import Listener
from rocdl_build.build.run import Build
from rocdl_build.build.services import RunOptions
from rocdl_build.digests import file_digest
from rocdl_build.doit import state
from rocdl_build.doit.named_only import guard_tasks
from rocdl_build.doit.reporters import console_reporter
from rocdl_build.doit.tasks import TaskMaker, Tasks
from rocdl_build.doit.variables import option_variables
from rocdl_build.errors import Bug, BuildError, ConfigError, Diagnostic
from rocdl_build.files import located, shown
from rocdl_build.graph.graph import Graph
from rocdl_build.graph.rule import AnyRule
from rocdl_build.graph.test import TEST_GROUPS, TestRule
from rocdl_build.spec import shipped
from rocdl_build.spec.origin import flag
from rocdl_build.spec.project import ProjectSpec, draft_project

Show = Callable[[Iterable[Diagnostic]], None]
# doit neither lists nor reports a task whose name starts with an underscore.
_PLAN_TASK = "_rocdl_build_plan"
_TEST_GROUP = TEST_GROUPS["sim"]


def _generators_inputs(project: ProjectSpec) -> set[Path]:
    generators = [each.generator for kernel in project.kernels for each in (kernel, *kernel.others.values())]
    return {path for generator in generators if generator for path in generator.inputs.values()}


def _inputs(graph: Graph) -> set[Path]:
    """With what the globs of steps and generators matched."""
    return {path for rule in graph.rules.values() for path in (*rule.inputs, *rule.outside_inputs)}


class DoitProject:
    def __init__(self, file: Path, listener: Listener, show: Show) -> None:
        self._file, self._show = file, show
        self._own_tasks: set[str] = set()
        # The user's tasks, once doit has shown them.
        self._theirs: list[Task] | None = None
        self._is_reported = False
        with self._exiting_on_error():
            project = draft_project(file)
            self._options, warnings = option_variables(project)
            show(Diagnostic("warning", warning) for warning in warnings)
            self._build = Build(self._draft() if self._options else project, RunOptions(), listener)
            atexit.register(self._close)
            # The lock must be ours before doit opens its state file.
            self._build.lock()
            state.discard_if_unreadable(self._build.folder)
        self._maker = TaskMaker(self._build, self._check_without_meeting)

    def config(self) -> dict[str, Any]:
        return {
            "backend": "json",
            "codec_cls": state.CheckedCodec,
            "continue": True,
            "dep_file": str(state.state_file(self._build.folder)),
            "par_type": "thread",
            "reporter": console_reporter(self._build, self._is_ours, self._meet, self._finish),
        }

    def tasks(self) -> list[Task]:
        build = self._build
        with self._exiting_on_error():
            modules = gpu_modules(build.graph, build.services, state.read_outcomes(build.folder))
            tasks = [self._plan_task(), *self._maker.tasks(modules, self._tests())]
        if build.project.tests:
            tasks[:0] = guard_tasks(lambda: [_TEST_GROUP, *(rule.name for rule in self._tests())])
            if not self._tests():
                tasks.append(Task(_TEST_GROUP, None, doc=TestRule.summary))  # their sources are still to be written
        sources = {rule.name for rule in self._readers()}
        for task in tasks:
            if task.name in sources:
                task.task_dep.append(_PLAN_TASK)
        self._own_tasks |= {task.name for task in tasks}
        return tasks

    def _readers(self) -> list[AnyRule]:
        """The rules that read a kernel's own files."""
        sources = [source for kernel in self._build.graph.kernels.values() for source in kernel.sources]
        return [rule for source in sources for rule in (*source.parents, source)]

    def _tests(self) -> list[TestRule]:
        return [rule for rule in self._build.graph.tests.values() if rule.settings.on == "sim"]

    def _is_ours(self, name: str) -> bool:
        return name != _PLAN_TASK and (name in self._own_tasks or self._build.rule_named(name) is not None)

    def _draft(self, promised: Iterable[Path] = ()) -> ProjectSpec:
        return draft_project(self._file, self._options, set(promised), flag("doit NAME=VALUE"))

    def _plan_task(self) -> Task:
        """The tasks were made from these files, so it is too late for another task to change one."""
        files = [path for pipeline in self._build.project.pipelines for path in pipeline.files]
        planned = {str(path): file_digest(str(path)) for path in (self._file, *files) if not shipped.owns(path)}

        def changed() -> list[str]:
            return [path for path, content in planned.items() if file_digest(path) != content]

        def check() -> TaskFailed | None:
            if files := changed():
                return TaskFailed(f"{shown(files[0])} changed after the kernels' tasks were made; run doit again")
            return None

        file_dep = [os.path.relpath(path) for path in planned]
        return Task(_PLAN_TASK, [check], file_dep=file_dep, uptodate=[lambda: not changed()], io={"capture": False})

    def _meet(self, tasks: Tasks, selected: list[str]) -> None:
        """Sees the user's tasks, which doit shows only once all are made, and just before it runs the first."""
        theirs = self._theirs = [task for name, task in tasks.items() if name not in self._own_tasks]
        writers = {Path(target).resolve(): task.name for task in theirs for target in task.targets}
        with self._exiting_on_error():
            if project := self._with_promised_sources(writers):
                self._build.plan(project)
                tasks.update((task.name, task) for task in self.tasks())
                for task in theirs:
                    task.task_dep += [name for pattern in task.wild_dep for name in fnmatch.filter(tasks, pattern)]
                # doit has expanded the command line's wildcards already, and kept only the result.
                patterns = [word for word in sys.argv[1:] if "*" in word]
                selected += [name for pattern in patterns for name in fnmatch.filter(tasks, pattern)]
        # doit links only paths that are spelt alike, and only those that were declared when the tasks were made.
        readers = [*self._readers(), *self._tests()]
        for name in (_PLAN_TASK, *(rule.name for rule in readers)):
            paths = [Path(file).resolve() for file in tasks[name].file_dep]
            tasks[name].task_dep += [writers[path] for path in paths if path in writers]
        for task in theirs:
            task.task_dep += [name for file in task.file_dep for name in self._writers_of(Path(file).resolve())]

    def _with_promised_sources(self, promised: Iterable[Path]) -> ProjectSpec | None:
        """The project with the sources that are still to be written, or None if that adds nothing."""
        project = planned = self._build.project
        if absent := [path for path in promised if not path.exists()]:
            project = self._draft(absent)
        if project.missing:
            raise project.missing[0]
        has_same_kernels = [kernel.name for kernel in project.kernels] == [kernel.name for kernel in planned.kernels]
        has_same_files = [test.files for test in project.tests] == [test.files for test in planned.tests]
        has_same_files &= _generators_inputs(project) == _generators_inputs(planned)
        return None if has_same_kernels and has_same_files else project

    def _writers_of(self, path: Path) -> list[str]:
        """The task of ours that would write a file, were there a gpu module of the file's name."""
        folder = self._build.folder.path.resolve()
        if not path.is_relative_to(folder):
            return []
        name = str(path.relative_to(folder))
        rules = self._build.graph.by_kernel.get(name.partition("/")[0], ())
        return [rule.name for rule in rules if name in rule.targets([path.stem])]

    def _check_without_meeting(self, tasks: Tasks) -> None:
        """With another reporter it is too late to add tasks, but not to refuse a build that would lack a kernel."""
        if self._theirs is not None:
            return
        theirs = self._theirs = [task for name, task in tasks.items() if name not in self._own_tasks]
        try:
            project = self._with_promised_sources(located(target) for task in theirs for target in task.targets)
        except ConfigError as error:
            raise InvalidTask(str(error)) from None
        kernels = project.kernels if project else ()
        if unwritten := [kernel.source for kernel in kernels if kernel.name not in self._build.graph.kernels]:
            raise InvalidTask(
                f"{shown(unwritten[0])} is not written yet, and a glob finds such a source only in a run with the "
                "default reporter; name it in build.sources"
            )

    def _late_changes(self) -> list[Diagnostic]:
        """Inputs that a task wrote too late, because doit could not be told that it writes them."""
        if not self._theirs:
            return []
        late = self._build.known.inputs.changed()
        with contextlib.suppress(ConfigError):
            now = self._draft()
            late += [kernel.source for kernel in now.kernels if kernel.name not in self._build.graph.kernels]
            late += sorted(_inputs(plan_graph(now, self._build.services)) - _inputs(self._build.graph))
        message = "written during the run, too late for the kernels' tasks; run doit again"
        note = "make it a target of a task that is not delayed, spelt as the project file spells it"
        return [Diagnostic("error", message, shown(path), notes=(note,)) for path in dict.fromkeys(late)]

    def _finish(self) -> bool:
        self._is_reported = True
        with self._exiting_on_error():
            result = self._build.finish(lambda: state.read_outcomes(self._build.folder))
            late = self._late_changes()
        self._show([*result.diagnostics, *late])
        return result.ok and not (result.tasks["blocked"] or late)

    def _close(self) -> None:
        was_interrupted = hasattr(sys, "last_value")
        late = []
        if not (self._is_reported or was_interrupted):  # another reporter has taken the place of ours
            late = self._late_changes()
            if self._build.has_worked or late:
                self._finish()
        self._build.close()
        if late:
            # The only way to change the exit status this late.
            sys.stdout.flush()
            os._exit(1)

    @contextlib.contextmanager
    def _exiting_on_error(self) -> Iterator[None]:
        """doit would print a traceback."""
        try:
            yield
        except ConfigError as error:
            self._show([error.diagnostic])
            raise SystemExit(2) from None
        except Exception as error:
            self._show(error.diagnostics if isinstance(error, BuildError) else [Bug.of(error).diagnostic()])
            raise SystemExit(1) from None
