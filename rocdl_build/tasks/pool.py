"""Long-lived worker processes. One that crashes or runs out of time fails its job and is replaced."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import msgspec

from rocdl_build.errors import Diagnostic
from rocdl_build.jobs import Job, Reply, symbol_place
from rocdl_build.spec import shipped
from rocdl_build.spec.formats import ToolchainTable
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.toolchain import Toolchain, find_toolchain

_START_SECONDS = 120
# Only what Python needs to start. ROCM_PATH, LLD_VERSION, the locale and the like would change outputs.
_INHERITED = ("HOME", "LD_LIBRARY_PATH", "PATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONDONTWRITEBYTECODE")


def _environment(toolchain: Toolchain, folder: str) -> dict[str, str]:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    bindings_root = toolchain.bindings_folder.rsplit("/", toolchain.bindings.count(".") + 1)[0]
    given = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(":") if path]
    # A site-packages folder is found anyway, and ahead of the standard library it could shadow that.
    roots = [root for root in (str(shipped.PACKAGE.parent), bindings_root) if not root.endswith("-packages")]
    fixed = {"LC_ALL": "C", "PYTHONUTF8": "1", "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1", "TMPDIR": folder}
    return environment | fixed | {"PYTHONPATH": ":".join([*roots, *given])}


class _Worker:
    def __init__(self, toolchain: Toolchain) -> None:
        self.folder = tempfile.mkdtemp(prefix="rocdl-build-")
        self.errors = os.open(f"{self.folder}/stderr", os.O_RDWR | os.O_CREAT | os.O_APPEND)
        theirs, self.lifeline = os.pipe()
        self.is_ready = False
        self.process = subprocess.Popen(
            [sys.executable, "-m", "rocdl_build.worker", str(theirs), msgspec.json.encode(toolchain)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            bufsize=0,
            cwd=self.folder,
            env=_environment(toolchain, self.folder),
            pass_fds=[theirs],
            start_new_session=True,
        )
        os.close(theirs)

    def run(self, job: Job, timeout: float) -> Reply:
        """Raises EOFError or BrokenPipeError if the process dies, and TimeoutError."""
        assert self.process.stdin is not None
        if not self.is_ready:
            self._read(8, time.monotonic() + _START_SECONDS)
            self.is_ready = True
        payload = msgspec.msgpack.encode(job)
        message = memoryview(len(payload).to_bytes(8, "little") + payload)
        while message:
            message = message[os.write(self.process.stdin.fileno(), message) :]
        deadline = time.monotonic() + timeout
        size = int.from_bytes(self._read(8, deadline), "little")
        return msgspec.msgpack.decode(self._read(size, deadline), type=Reply)

    def _read(self, size: int, deadline: float) -> bytearray:
        assert self.process.stdout is not None
        data, poller = bytearray(), select.poll()
        poller.register(self.process.stdout, select.POLLIN)
        while len(data) < size:
            if not poller.poll(max(deadline - time.monotonic(), 0) * 1000):
                raise TimeoutError
            if not (chunk := os.read(self.process.stdout.fileno(), min(size - len(data), 2**20))):
                raise EOFError
            data += chunk
        return data

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def stop(self) -> str:
        """Returns its last words."""
        self.kill()
        with self.process:
            output = os.pread(self.errors, 2**16, 0).decode("utf-8", "replace")
        os.close(self.errors)
        os.close(self.lifeline)
        shutil.rmtree(self.folder, ignore_errors=True)
        return output


class WorkerPool:
    def __init__(self, toolchain: Toolchain, size: int) -> None:
        self._toolchain, self.size = toolchain, size
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._slots = threading.Semaphore(self.size)
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._is_closed = False

    def warm_up(self) -> None:
        """Starts every worker now, so that they load MLIR side by side."""
        with self._lock:
            self._idle += [_Worker(self._toolchain) for _ in range(self.size - len(self._idle) - len(self._busy))]

    def run(self, job: Job, timeout: float) -> Reply:
        if self._pid != os.getpid():
            self._reset()  # doit has forked, and the workers so far are its parent's
        with self._slots:
            with self._lock:
                if self._is_closed:
                    return Reply(diagnostics=(Diagnostic("error", "the build was stopped"),))
                worker = self._idle.pop() if self._idle else _Worker(self._toolchain)
                self._busy.add(worker)
            try:
                reply = worker.run(job, timeout)
            except (EOFError, BrokenPipeError, TimeoutError) as error:
                with self._lock:
                    self._busy.discard(worker)
                return _crash(worker, timeout if isinstance(error, TimeoutError) else None, self._is_closed)
            with self._lock:
                self._busy.discard(worker)
                self._idle.append(worker)
            return reply

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for worker in self._busy:
                worker.kill()
                shutil.rmtree(worker.folder, ignore_errors=True)
            while self._idle:
                self._idle.pop().stop()


def run_alone(job: Job, table: ToolchainTable, timeout: float) -> Reply:
    """One job outside of any build."""
    with contextlib.closing(WorkerPool(find_toolchain(table, Path.cwd(), Origin(None)), 1)) as pool:
        return pool.run(job, timeout)


def _crash(worker: _Worker, timeout: float | None, was_stopped: bool) -> Reply:
    if timeout is None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.process.wait(5)
    lines = [line.strip() for line in worker.stop().splitlines() if line.strip()]
    status = worker.process.returncode
    if not worker.is_ready:
        message = f"the compiler did not start: {lines[-1] if lines else status}; try `rocdl-build doctor`"
        return Reply(diagnostics=(Diagnostic("error", message),))
    if timeout is not None:
        message = f"the compiler ran over the time limit of {timeout:g} s (build.timeout)"
    else:
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        message = f"the compiler crashed ({how})" + (f": {lines[0][:300]}" if lines else "")
    notes = tuple(line[:200] for line in lines[1:3])
    error = Diagnostic("error", message, symbol_place("\n".join(lines)), notes=notes)
    return Reply(diagnostics=(error,), crashed=not was_stopped)
