"""One worker process, and the pipes to it."""

import contextlib
import os
import resource
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import msgspec

from rocdl_build.executors import scratch
from rocdl_build.executors.nursery import Nursery
from rocdl_build.protocol import GROUP_FILE, Answer, Job, Result

_START_SECONDS = 120
_END_SECONDS = 5
_ANSWERS: msgspec.msgpack.Decoder[Answer] = msgspec.msgpack.Decoder(Answer)
# A worker's own, and those of the files that its threads read and write.
_DESCRIPTORS_PER_WORKER = 12
_OTHER_DESCRIPTORS = 32


def most_workers() -> int:
    """As many as `ulimit -n` leaves room for."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return max((limit - _OTHER_DESCRIPTORS) // _DESCRIPTORS_PER_WORKER, 1)


class WorkerProcess:
    def __init__(self, nursery: Nursery) -> None:
        self.folder, self._errors = scratch.make_folder()
        self.is_ready = self._has_job = self._is_killed = False
        # They tell why no worker came, if none does.
        self._nursery_process, self._nursery_errors = nursery.process, os.dup(nursery.errors)
        their_requests, self._requests = os.pipe()
        self._answers, their_answers = os.pipe()
        self._ending, their_ending = os.pipe()
        # Both ends stay open here, so that `kill` reaches the linker too when the worker is gone.
        self._their_lifeline, self._lifeline = os.pipe()
        nursery.order_worker(
            self.folder, [their_requests, their_answers, self._errors, self._their_lifeline, their_ending]
        )
        for descriptor in (their_requests, their_answers, their_ending):
            os.close(descriptor)

    def is_usable(self) -> bool:
        """While it was idle, something may have killed it or cleaned TMPDIR."""
        return not (self._is_killed or _can_read(self._ending, 0)) and os.path.exists(f"{self.folder}/stderr")

    def run(self, job: Job[Result], timeout: float) -> Answer:
        """Raises EOFError or BrokenPipeError if the process dies, and TimeoutError."""
        if not self.is_ready:
            self._read(8, time.monotonic() + _START_SECONDS)
            self.is_ready = True
        self._has_job = True
        payload = msgspec.msgpack.encode(job)
        message = memoryview(len(payload).to_bytes(8, "little") + payload)
        while message:
            message = message[os.write(self._requests, message) :]
        deadline = time.monotonic() + timeout
        size = int.from_bytes(self._read(8, deadline), "little")
        answer = _ANSWERS.decode(self._read(size, deadline))
        self._has_job = False
        return answer

    def _read(self, size: int, deadline: float) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not _can_read(self._answers, deadline - time.monotonic()):
                raise TimeoutError
            if not (chunk := os.read(self._answers, min(size - len(data), 2**20))):
                raise EOFError
            data += chunk
        return data

    def kill(self) -> None:
        if not self._is_killed:
            self._is_killed = True
            os.write(self._lifeline, b"x")

    def exit_status(self) -> int:
        """Of one whose pipes have closed, as `subprocess` gives it."""
        if reported := os.read(self._ending, 16):
            return int(reported)
        if not (self.is_ready or self._is_killed):
            with contextlib.suppress(subprocess.TimeoutExpired):
                return self._nursery_process.wait(_END_SECONDS)
        return -signal.SIGKILL  # nothing else ends the process that reports

    def stop(self) -> str:
        """Returns its last words."""
        self.kill()
        if self._has_job:
            _can_read(self._ending, _END_SECONDS)  # until then it may write to its folder
        words = os.pread(self._errors, 2**24, 0)
        if not (words or self.is_ready):
            words = os.pread(self._nursery_errors, 2**24, 0)
        pipes = (self._requests, self._answers, self._ending, self._lifeline, self._their_lifeline)
        for descriptor in (*pipes, self._errors, self._nursery_errors):
            os.close(descriptor)
        self._reap()
        shutil.rmtree(self.folder, ignore_errors=True)
        return words.decode("utf-8", "replace")

    def _reap(self) -> None:
        """Orphans become ours if we are process 1, as in a container. Otherwise there is nothing to wait for."""
        with contextlib.suppress(OSError, ValueError):
            group = int(Path(self.folder, GROUP_FILE).read_text())
            while True:
                os.waitpid(-group, 0)


def _can_read(descriptor: int, seconds: float) -> bool:
    """Also if the other end is closed."""
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(max(seconds, 0) * 1000))
