"""Long-lived worker processes. One that crashes or runs out of time fails its job and is replaced."""

import contextlib
import os
import shutil
import signal
import threading
from collections.abc import Callable
from pathlib import Path

from rocdl_build.errors import Diagnostic
from rocdl_build.executors import scratch
from rocdl_build.executors.crew import Crew
from rocdl_build.executors.executor import R, run_on
from rocdl_build.executors.process import WorkerProcess, most_workers
from rocdl_build.executors.spares import Spares
from rocdl_build.protocol import Answer, Failure, Job, Reply, Result, symbol_place
from rocdl_build.spec.formats import ToolchainTable
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.toolchain import Toolchain, find_toolchain

_STOPPED = Failure((Diagnostic("error", "the build was stopped"),), cause="machine")


class LocalExecutor:
    def __init__(self, toolchain: Toolchain, size: int, spares: Spares | None = None, identity: str = "") -> None:
        """Workers come from `spares` and go back there, as long as the toolchain has this `identity`."""
        self._toolchain, self._spares, self._identity = toolchain, spares, identity
        self.size = min(size, most_workers())
        self._reset()
        if spares:
            self._crew = spares.take(toolchain, identity)

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._slots = threading.Semaphore(self.size)
        self._lock = threading.Lock()
        self._crew = Crew(self._toolchain)
        self._busy: dict[WorkerProcess, Job[Result]] = {}
        self._is_closed = False

    def close_when_fork_ends(self) -> None:
        """A fork of doit's ends without running `atexit`."""
        from multiprocessing.util import Finalize

        Finalize(None, self.close, exitpriority=0)

    def warm_up(self) -> None:
        """Starts every worker now, so that MLIR loads while the caller does something else."""
        with self._lock:
            self._crew.fill(self.size - len(self._busy))

    def answer(self, job: Job[Result], timeout: float) -> Answer:
        if self._pid != os.getpid():
            self._reset()  # doit has forked, and the workers so far are its parent's
            self.close_when_fork_ends()
        with self._slots:
            answer = self._ask_a_worker(job, timeout)
        if isinstance(answer, Failure):
            scratch.check_space(answer)
        return answer

    def _ask_a_worker(self, job: Job[Result], timeout: float) -> Answer:
        with self._lock:
            if self._is_closed:
                return _STOPPED
            worker = self._crew.hire()
            self._busy[worker] = job
        try:
            answer = worker.run(job, timeout)
        except (EOFError, BrokenPipeError, TimeoutError) as error:
            with self._lock:
                del self._busy[worker]
            failure = _last_words(worker, timeout if isinstance(error, TimeoutError) else None)
            return _STOPPED if self._is_closed else failure
        with self._lock:
            del self._busy[worker]
            self._crew.idle.append(worker)
        return answer

    def drop(self, is_useless: Callable[[Job[Result]], bool]) -> None:
        with self._lock:
            self._is_closed = True
            for worker, job in self._busy.items():
                if is_useless(job):
                    worker.kill()

    def take_warnings(self) -> list[str]:
        return []

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for worker in self._busy:
                worker.kill()
                shutil.rmtree(worker.folder, ignore_errors=True)
            crew, self._crew = self._crew, Crew(self._toolchain)
            if self._spares:
                self._spares.give_back(crew, self._toolchain, self._identity)
            else:
                crew.stop()


def run_alone(job: Job[R], table: ToolchainTable, timeout: float) -> Reply[R]:
    """One job outside of any build. Raises JobFailed."""
    with contextlib.closing(LocalExecutor(find_toolchain(table, Path.cwd(), Origin(None)), 1)) as executor:
        return run_on(executor, job, timeout)


def _last_words(worker: WorkerProcess, timeout: float | None) -> Failure:
    """Stops a worker that has died or, if there is a `timeout`, has run over it."""
    status = worker.exit_status() if timeout is None else -signal.SIGKILL
    lines = [line.strip() for line in worker.stop().splitlines() if line.strip()]
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    if not worker.is_ready:
        message = f"the compiler did not start: {lines[-1] if lines else how}; try `rocdl-build doctor`"
        return Failure((Diagnostic("error", message),), cause="machine")
    # LLVM's earlier warnings are not what stopped it.
    lines = [line for line in lines if not line.startswith("warning:")] or lines
    # Its verifier prints the whole function first.
    lines = lines[next((number for number, line in enumerate(lines) if "Bad machine code" in line), 0) :]
    if timeout is not None:
        message = f"the compiler ran over the time limit of {timeout:g} s (build.timeout)"
    else:
        message = f"the compiler crashed ({how})" + (f": {lines[0][:300]}" if lines else "")
    notes = tuple(line[:200] for line in lines[1:3])
    return Failure((Diagnostic("error", message, symbol_place("\n".join(lines)), notes=notes),), cause="crash")
