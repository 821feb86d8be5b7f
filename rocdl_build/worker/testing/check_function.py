"""Calls a test's `check`, and says where in the user's files it failed."""

import ast
import contextlib
import importlib.machinery
import importlib.util
import os
import re
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
import numpy as np

from rocdl_build.errors import Bug, BuildError, ConfigError, Diagnostic, KernelFault, unknown
from rocdl_build.protocol import CheckFunction, TestJob
from rocdl_build.runtime.kernels import Kernels
from rocdl_build.spec import shipped
from rocdl_build.worker.in_process import run_here

_LONGEST_MESSAGE = 2000
_INPUTS_HINT = "a test sees only its check file and the files in its `inputs`"


class _CountingKernels(Kernels):
    runs = 0

    def launch(self, *arguments: Any, **named: Any) -> float:
        self.runs += 1
        return super().launch(*arguments, **named)

    def call(self, *arguments: Any) -> Any:
        self.runs += 1
        return super().call(*arguments)


def run_check(job: TestJob, check: CheckFunction, root: Path) -> list[Diagnostic]:
    kernels = _CountingKernels(job.runnable, job.settings, run_here)
    names = {os.path.normpath(root / name): name for name in job.files}
    with warnings.catch_warnings(record=True) as caught:
        try:
            error = _call(check, root, kernels)
        except BaseException as raised:  # sys.exit and pytest.fail too
            error = _explain(raised, check, names)
    findings = [_warning(item, job.runnable.source, check, names) for item in caught]
    return [*findings, error] if error else findings


def _call(check: CheckFunction, root: Path, kernels: _CountingKernels) -> Diagnostic | None:
    module = _load(Path(os.path.normpath(root / check.file)))
    function = getattr(module, check.name, None)
    if not callable(function):
        known = [name for name, value in vars(module).items() if callable(value)]
        return Diagnostic("error", unknown("function", check.name, known), check.file)
    returned = function(kernels)
    line = function.__code__.co_firstlineno if getattr(function, "__globals__", None) is vars(module) else 0
    if isinstance(returned, bool | np.bool_) and not returned:
        return Diagnostic("error", f"'{check.name}' returned False", check.file, line)
    if not isinstance(returned, bool | np.bool_ | None):
        message = f"'{check.name}' returned a {type(returned).__name__}, which is no verdict; assert, or return a bool"
        return Diagnostic("error", message, check.file, line)
    if not kernels.runs:
        message = f"'{check.name}' ran nothing; it must use kernels.launch or kernels.call"
        return Diagnostic("error", message, check.file, line)
    return None


def _load(path: Path) -> ModuleType:
    sys.path.insert(0, str(path.parent))
    loader = importlib.machinery.SourceFileLoader(path.stem, str(path))
    spec = importlib.util.spec_from_loader(path.stem, loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    loader.exec_module(module)
    return module


def _explain(error: BaseException, check: CheckFunction, names: dict[str, str]) -> Diagnostic:
    """`names` has the test's files, by where they are now."""
    if isinstance(error, SyntaxError) and error.filename in names:
        return Diagnostic("error", f"SyntaxError: {error.msg}", names[error.filename], error.lineno or 0)
    stack = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    frames = [frame for frame in stack if frame.filename in names]
    places = [(names[frame.filename], frame.lineno or 0) for frame in reversed(frames)]
    callers = list(dict.fromkeys(f"called from {file}:{line}" for file, line in places))
    if isinstance(error, KernelFault | BuildError):
        fault = error.diagnostic if isinstance(error, KernelFault) else error.diagnostics[0]
        return msgspec.structs.replace(fault, notes=(*fault.notes, *callers))
    if not isinstance(error, ConfigError) and _is_ours(stack, names):
        return Bug.of(error).diagnostic()
    hints = [_INPUTS_HINT] if isinstance(error, FileNotFoundError | ImportError) else []
    file, line = places[0] if places else (check.file, 0)
    message = _message(error, frames[-1] if frames else None)
    return Diagnostic("error", _as_utf8(message[:_LONGEST_MESSAGE]), file, line, notes=(*callers[1:], *hints))


def _is_ours(stack: Sequence[traceback.FrameSummary], names: dict[str, str]) -> bool:
    """Whether our code raised, and not the test's. Either may have done so through a library."""
    for frame in reversed(stack):
        if frame.filename in names:
            return False
        if Path(frame.filename).is_relative_to(shipped.PACKAGE):
            return True
    return False


def _message(error: BaseException, frame: traceback.FrameSummary | None) -> str:
    text = error.diagnostic.message if isinstance(error, ConfigError) else str(error).strip()
    if isinstance(error, AssertionError | ConfigError):
        return text or (frame and _statement(frame)) or "an assertion failed"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _statement(frame: traceback.FrameSummary) -> str | None:
    """The frame's line, or all of an `assert` that has several."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):  # the test may have changed its own file
        for node in ast.walk(ast.parse(Path(frame.filename).read_bytes())):
            if isinstance(node, ast.Assert):
                lines = range(node.lineno, (node.end_lineno or 0) + 1)
                if len(lines) > 1 and frame.lineno in lines:
                    return ast.unparse(node)
    return frame.line


def _warning(item: warnings.WarningMessage, source: str, check: CheckFunction, names: dict[str, str]) -> Diagnostic:
    """The runtime's warnings reach a Python caller as text, with their place in the source at its start."""
    text = _as_utf8(str(item.message))
    if found := re.fullmatch(rf"{re.escape(source)}(?::(\d+))?(?::(\d+))?: warning: (.*)", text, re.S):
        return Diagnostic("warning", found[3], source, int(found[1] or 0), int(found[2] or 0))
    file, line = (names[item.filename], item.lineno) if item.filename in names else (check.file, 0)
    return Diagnostic("warning", f"{item.category.__name__}: {text}", file, line)


def _as_utf8(text: str) -> str:
    return text.encode("utf-8", "replace").decode()
