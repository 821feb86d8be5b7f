"""Runs a test in a process of its own, so that a crash or a hang still has a place, and what was printed."""

import contextlib
import faulthandler
import multiprocessing
import os
import re
import signal
import sys
import tempfile
import textwrap
import threading
from collections.abc import Callable
from pathlib import Path

import msgspec

from rocdl_build.errors import Bug, ConfigError, Diagnostic
from rocdl_build.protocol import TestJob
from rocdl_build.worker.forks import forks_end_here
from rocdl_build.worker.lifeline import die_with_parent

Test = Callable[[], list[Diagnostic]]
_SHOWN_BYTES = 4000
_GRACE_SECONDS = 5


def watch(test: Test, job: TestJob, root: Path) -> list[Diagnostic]:
    """What the test found. It has passed if that has no error."""
    with tempfile.TemporaryDirectory() as folder:
        output, stack, answer = (Path(folder, name) for name in ("output", "stack", "answer"))
        output.touch()
        stack.touch()
        # `main` keeps its own time, and so its output.
        timeout = job.timeout if job.check else job.timeout + _GRACE_SECONDS
        status = _run(lambda: _serve(test, output, stack, answer), timeout)
        if status == 0 and answer.exists():
            findings = msgspec.msgpack.decode(answer.read_bytes(), type=list[Diagnostic])
        else:
            findings = [Diagnostic("error", _cause_of_death(status, job.timeout), *_last_place(stack, job, root))]
        printed = _end_of(output)
    notes = (f"it printed:\n{textwrap.indent(printed, '    ')}",) if printed else ()
    return [
        msgspec.structs.replace(item, notes=(*item.notes, *notes)) if item.severity == "error" else item
        for item in findings
    ]


def _run(serve: Callable[[], None], timeout: float) -> int | None:
    """The exit status, or None if the time ran out."""
    theirs, lifeline = os.pipe()

    def start() -> None:
        os.close(lifeline)
        os.setpgrp()
        die_with_parent(theirs)
        serve()

    process = multiprocessing.get_context("fork").Process(target=start)
    process.start()
    has_ended, is_late = threading.Event(), threading.Event()

    def keep_time() -> None:
        if not has_ended.wait(timeout) and process.pid:
            is_late.set()
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGABRT)  # has it write its stack
            has_ended.wait(_GRACE_SECONDS)
            process.kill()

    # With a timeout of its own, `join` would also wait for the test's forks.
    threading.Thread(target=keep_time, daemon=True).start()
    process.join()
    has_ended.set()
    os.close(lifeline)  # ends whatever the test has started
    os.close(theirs)
    return None if is_late.is_set() else process.exitcode


def _serve(test: Test, output: Path, stack: Path, answer: Path) -> None:
    descriptor = os.open(output, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    # By line, so that a crash loses nothing.
    sys.stdout = sys.stderr = os.fdopen(descriptor, "w", buffering=1, errors="backslashreplace")
    faulthandler.enable(os.open(stack, os.O_WRONLY), all_threads=False)
    try:
        with forks_end_here():
            findings = test()
    except ConfigError as error:
        findings = [error.diagnostic]
    except Exception as error:
        findings = [Bug.of(error).diagnostic()]
    answer.write_bytes(msgspec.msgpack.encode(findings))


def _cause_of_death(status: int | None, timeout: float) -> str:
    if status is None:
        return f"it ran over the time limit of {timeout:g} s; the test's `timeout` sets that"
    if status < 0:
        return f"it crashed ({signal.strsignal(-status)})"
    return f"it ended its own process, with exit status {status}"


def _last_place(stack: Path, job: TestJob, root: Path) -> tuple[str, int]:
    # faulthandler writes paths in ASCII.
    names = {os.path.normpath(root / name).encode("ascii", "backslashreplace"): name for name in job.files}
    for path, line in re.findall(rb'File "(.*)", line (\d+)', stack.read_bytes()):
        if path in names:
            return names[path], int(line)
    return job.check.file if job.check else job.runnable.source, 0


def _end_of(output: Path) -> str:
    skipped = max(output.stat().st_size - _SHOWN_BYTES, 0)
    with output.open("rb") as file:
        file.seek(skipped)
        text = file.read().decode("utf-8", "replace").rstrip()
    return f"[{skipped} earlier bytes]\n{text}" if skipped else text
