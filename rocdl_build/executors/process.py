"""One worker process, and the pipes to it."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
import time

import msgspec

from rocdl_build.executors import scratch
from rocdl_build.protocol import Answer, Job, Result
from rocdl_build.spec import shipped
from rocdl_build.spec.toolchain import Toolchain

_START_SECONDS = 120
_ANSWERS: msgspec.msgpack.Decoder[Answer] = msgspec.msgpack.Decoder(Answer)
# Only what Python needs to start. ROCM_PATH, LLD_VERSION, the locale and the like would change outputs.
_INHERITED = ("HOME", "LD_LIBRARY_PATH", "PATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONDONTWRITEBYTECODE")


def inherited_environment(toolchain: Toolchain) -> dict[str, str]:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    bindings_root = toolchain.bindings_folder.rsplit("/", toolchain.bindings.count(".") + 1)[0]
    given = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(":") if path]
    # A site-packages folder is found anyway, and ahead of the standard library it could shadow that.
    roots = [root for root in (str(shipped.PACKAGE.parent), bindings_root) if not root.endswith("-packages")]
    fixed = {"LC_ALL": "C", "PYTHONUTF8": "1", "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
    return environment | fixed | {"PYTHONPATH": ":".join([*roots, *given])}


class WorkerProcess:
    def __init__(self, toolchain: Toolchain, is_eager: bool = False) -> None:
        """Until its first job comes, an eager one loads what the others load when a job needs it."""
        self.folder, self.errors = scratch.make_folder()
        theirs, self.lifeline = os.pipe()
        self.is_ready = self._is_killed = False
        self.process = subprocess.Popen(
            [sys.executable, "-m", "rocdl_build.worker", str(theirs), msgspec.json.encode(toolchain), str(is_eager)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            bufsize=0,
            cwd=self.folder,
            env=inherited_environment(toolchain) | {"TMPDIR": self.folder},
            pass_fds=[theirs],
            start_new_session=True,
        )
        os.close(theirs)

    def is_usable(self) -> bool:
        """While it was idle, something may have killed it or cleaned TMPDIR."""
        return not self._is_killed and self.process.poll() is None and os.path.exists(f"{self.folder}/stderr")

    def run(self, job: Job[Result], timeout: float) -> Answer:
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
        return _ANSWERS.decode(self._read(size, deadline))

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
        self._is_killed = True
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def stop(self) -> str:
        """Returns its last words."""
        self.kill()
        with self.process:
            output = os.pread(self.errors, 2**24, 0).decode("utf-8", "replace")
        os.close(self.errors)
        os.close(self.lifeline)
        shutil.rmtree(self.folder, ignore_errors=True)
        return output


def stop_all(workers: list[WorkerProcess]) -> None:
    """Empties the list. They end side by side, since freeing a worker's memory takes the kernel a while."""
    for worker in workers:
        worker.kill()
    while workers:
        workers.pop().stop()
