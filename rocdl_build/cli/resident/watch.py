"""The loop of `rocdl-build watch`: it serves each caller, and builds whenever the project's files have changed."""

import argparse
import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from rocdl_build.build.run import Dropped
from rocdl_build.build.selection import Selection
from rocdl_build.cli import arguments as shared
from rocdl_build.cli import main, running
from rocdl_build.cli.commands.test import tally
from rocdl_build.cli.output import print_diagnostics
from rocdl_build.cli.resident.builder import Builder, Verdict, supervised
from rocdl_build.cli.resident.door import Door
from rocdl_build.cli.resident.saves import Saves
from rocdl_build.cli.resident.serving import serve
from rocdl_build.cli.resident.sight import Sight, digests_of
from rocdl_build.cli.resident.telling import FirstError, Registers
from rocdl_build.doit.runner import run_goals
from rocdl_build.doit.testing import run_tests_of
from rocdl_build.errors import ConfigError, Diagnostic
from rocdl_build.files import shown
from rocdl_build.graph.test import TestRule
from rocdl_build.spec.project import ProjectSpec

# No event tells of a file in a folder that had no input, nor of a save from another machine. So it also looks
# this often, or less often if looking would take more than a small share of the time.
_LOOK_SECONDS = 2.0
_LOOKING_SHARE = 0.02


class Watch:
    def __init__(self, arguments: argparse.Namespace) -> None:
        """`arguments.project` is the project file. Raises ConfigError."""
        self._arguments, self._file = arguments, arguments.project
        self._selection = Selection((*arguments.kernel,), (*arguments.chip,))
        self._awake, self._has_heard = threading.Event(), threading.Event()
        # Held open, so that no new folder gets its number.
        self._root = os.open(self._file.parent, os.O_RDONLY)
        self._door = Door(self._file.parent, self._awake.set)
        self._builder, self._saves, self._registers = Builder(), Saves(self._hear), Registers()
        # What the last round built from, and why there has been none since.
        self._seen: Sight | None = None
        self._problems: list[Diagnostic] = []
        self._files = {self._file}
        self._next_look = 0.0
        self._is_to_suspend = False

    def run(self) -> None:
        """Returns only when rocdl-build itself has changed. Raises ConfigError."""
        signal.signal(signal.SIGTSTP, self._ask_to_suspend)
        print(f"watching {shown(self._file)}; Ctrl-C stops", flush=True)
        while True:
            self._awake.clear()
            has_caller = not self._door.callers.empty()
            if self._is_to_suspend:
                self._is_to_suspend = False
                os.kill(os.getpid(), signal.SIGSTOP)
            elif not (has_caller or self._has_heard.is_set() or time.monotonic() >= self._next_look):
                self._idle()
            elif not self._has_its_folder():
                raise ConfigError(
                    "this folder was moved, deleted or replaced; start again in it", str(self._file.parent)
                )
            elif self._builder.is_outdated():
                return
            elif has_caller:
                self._serve()
            else:
                self._look()

    def close(self) -> None:
        self._door.close()
        self._saves.close()
        self._builder.close()
        os.close(self._root)

    def _has_its_folder(self) -> bool:
        with contextlib.suppress(OSError):
            return os.path.samestat(os.fstat(self._root), self._file.parent.stat())
        return False

    def _hear(self) -> None:
        self._has_heard.set()
        self._awake.set()

    def _ask_to_suspend(self, *_: object) -> None:
        """Not at once, or other builds would wait for the folder's lock for as long as we are suspended."""
        self._is_to_suspend = True
        threading.Thread(target=self._awake.set).start()  # the interrupted code may hold the event's lock

    def _idle(self) -> None:
        while not self._door.refusals.empty():
            print(f"a build went on alone, since {self._door.refusals.get()} differs from this watch's", flush=True)
        if self._saves.problem:
            print(f"saves are noticed only every few seconds: {self._saves.problem}", file=sys.stderr)
            self._saves.problem = ""
        self._builder.tidy()
        self._awake.wait(self._next_look - time.monotonic())

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        self._door.is_working = True
        try:
            yield
        finally:
            self._door.is_working = False

    def _serve(self) -> None:
        caller = self._door.callers.get()
        try:
            with self._working():
                if self._seen and self._seen.saved_since():
                    self._seen = None  # or a save that the caller builds, and that is then undone, would stay built
                serve(caller, self._builder, self._arguments, lambda: self._is_to_suspend)
        finally:
            caller.dismissed.set()

    def _look(self) -> None:
        self._has_heard.clear()
        self._next_look = time.monotonic() + _LOOK_SECONDS
        try:
            self._round()
        except Dropped:
            self._seen = None
            self._has_heard.set()
        except BrokenPipeError:
            raise
        except Exception as error:
            if self._has_its_folder():
                self._cannot_build(main.explained(error)[1])
            else:
                self._has_heard.set()  # the loop then says so
        sys.stdout.flush()

    def _cannot_build(self, problems: list[Diagnostic]) -> None:
        self._files |= {Path(item.file).absolute() for item in problems if item.file}
        self._saves.follow(self._files, self._file.parent)
        if problems != self._problems:
            self._problems = problems
            print_diagnostics(problems)

    def _round(self) -> None:
        started, project_file = time.monotonic(), digests_of([self._file])
        seen, self._seen = self._seen, None
        with self._working(), running.progress(self._arguments) as progress:
            project, listener = shared.project_of(self._arguments), FirstError(progress)
            only = None if self._arguments.test else self._selection.kernels_of(project)
            with self._builder.open(project, self._arguments, listener, only) as build:
                goals = self._selection.goals(build.graph)
                tests = self._selection.tests(build.graph, "sim") if self._arguments.test else []
                sight = Sight.of(build, [*goals, *tests], project_file)
                self._next_look = started + max(_LOOK_SECONDS, (time.monotonic() - started) / _LOOKING_SHARE)
                self._files = {*sight.planning, *sight.inputs}
                self._saves.follow(self._files, project.root)
                self._seen, self._problems = sight, []
                if sight == seen:
                    return
                with supervised(build, self._judge(sight)):
                    result = run_goals(build, goals)
        self._builder.warm_up(build.services)
        listener.print_the_rest(result.diagnostics)
        for line in self._registers.moves(build):
            print(line)
        print(running.closing_line(result, project, self._selection), flush=True)
        if self._arguments.test and result.ok:
            self._test(project, sight, result.diagnostics)

    def _test(self, project: ProjectSpec, sight: Sight, shown_already: tuple[Diagnostic, ...]) -> None:
        """Those whose code and files are as before come from the cache."""
        with self._working(), running.progress(self._arguments) as progress:
            listener = FirstError(progress)
            with self._builder.open(project, self._arguments, listener) as build, supervised(build, self._judge(sight)):
                built, results = run_tests_of(build, self._selection, "sim")
        listener.print_the_rest([item for item in built.diagnostics if item not in shown_already])
        print(f"{tally(results)} on the simulator ({built.seconds:.1f} s)")

    def _judge(self, sight: Sight) -> Callable[[], Verdict]:
        """A round gives way to a newer save and to a caller. The jobs that are still of use end, and are cached."""
        saved: set[Path] = set()

        def verdict() -> Verdict:
            if self._is_to_suspend:
                return lambda rule: True
            if self._has_heard.is_set():
                self._has_heard.clear()
                self._next_look = 0.0
                saved.update(sight.saved_since())
            if not saved and self._door.callers.empty():
                return None
            return lambda rule: isinstance(rule, TestRule) or sight.is_useless(rule, saved)

        return verdict
