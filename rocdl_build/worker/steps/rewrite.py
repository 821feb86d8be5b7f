"""A step that runs Python: a shipped rewrite, or the user's `function(op, options)`."""

import copy
import functools
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rocdl_build import rewrites
from rocdl_build.plan.action import Action
from rocdl_build.protocol import Problem
from rocdl_build.worker import bindings, copies
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log, Refusal
from rocdl_build.worker.forks import forks_end_here
from rocdl_build.worker.ops import Op
from rocdl_build.worker.steps._step import Step


class ShippedRewrite(Step, frozen=True, dict=True):
    """An exception in it is our bug, so it is left to pass."""

    @functools.cached_property
    def _rewrite(self) -> rewrites.Rewrite:
        return rewrites.load(self.action.what[0], self.action.options)

    def triggers(self) -> Sequence[str]:
        return self._rewrite.triggers()

    @property
    def keeps_ops(self) -> bool:
        return self._rewrite.keeps_ops

    def apply(self, op: Op) -> None:
        with op.location:
            self._rewrite.apply(op)

    def check(self, log: Log) -> Problem | None:
        try:
            rewrites.load(self.action.what[0], self.action.options)
        except rewrites.BadOption as error:
            return Problem(f"with.{error.key}" if error.key else "with", error.message)
        return None


class UsersRewrite(Step, frozen=True):
    can_write_files = True

    def apply(self, op: Op) -> None:
        try:
            with op.location, forks_end_here():
                self._function()(op, copy.deepcopy(self.action.options))
        except (Refusal, ir.MLIRError):
            raise
        except BaseException as error:
            raise Refusal(op, f"step '{self.action.name}' raised {self._describe(error)}") from None
        op.verify()

    def check(self, log: Log) -> Problem | None:
        try:
            if self.action.inputs:
                # It may import them, and they are not here: a doit task can write them later.
                compile(self.action.script, self._file, "exec")
            else:
                with copies.among({}), forks_end_here():
                    self._function()
        except BaseException as error:
            return Problem("rewrite", self._describe(error))
        return None

    @property
    def _file(self) -> str:
        return self.action.what[0].partition(":")[0]

    def _function(self) -> Callable[[Op, dict[str, Any]], object]:
        bindings.offer_op_classes()
        name = self.action.what[0].partition(":")[2] or "rewrite"
        namespace: dict[str, Any] = {"__name__": Path(self._file).stem}
        if self.surroundings.copies:
            namespace["__file__"] = os.path.abspath(self._file)
            sys.path[:0] = [os.path.dirname(namespace["__file__"]), os.getcwd()]
        exec(compile(self.action.script, self._file, "exec"), namespace)
        function: Callable[[Op, dict[str, Any]], object] | None = namespace.get(name)
        if not callable(function):
            raise LookupError(f"{self._file} has no function '{name}'")
        return function

    def _describe(self, error: BaseException) -> str:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == self._file]
        cause = f"{type(error).__name__}: {error}".replace(f"{os.getcwd()}/", "")
        place = f" ({self._file}:{lines[-1]})" if lines else ""
        is_missing = isinstance(error, FileNotFoundError | ModuleNotFoundError)
        return cause + place + ("; a file of your own must be in the step's `inputs`" if is_missing else "")


def load(action: Action) -> Step:
    return UsersRewrite(action) if ".py" in action.what[0] else ShippedRewrite(action)
