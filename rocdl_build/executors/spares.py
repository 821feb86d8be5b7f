"""Idle workers. A process that builds many times keeps them from one build to the next."""

import os
import threading

from rocdl_build.executors.process import WorkerProcess, inherited_environment, stop_all
from rocdl_build.spec.toolchain import Toolchain


class Spares:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[WorkerProcess] = []
        self._purpose: object = None
        self._pid, self._is_closed = os.getpid(), False

    def start(self, toolchain: Toolchain, count: int) -> None:
        """For a build that is about to come, and that will find out the toolchain's identity."""
        self._idle += [WorkerProcess(toolchain, is_eager=True) for _ in range(count)]
        self._purpose = _purpose(toolchain, "")

    def take(self, toolchain: Toolchain, identity: str) -> list[WorkerProcess]:
        """All that still serve. A worker has loaded its toolchain, so it must go when that or its content changes."""
        if self._pid != os.getpid():
            return []  # they are those of the process that this one was forked from
        purpose = _purpose(toolchain, identity)
        with self._lock:
            workers, self._idle = self._idle, []
            suits = self._purpose in (purpose, _purpose(toolchain, ""))
            usable = [worker for worker in workers if suits and worker.is_usable()]
            self._purpose = purpose
        for worker in workers:
            if worker not in usable:
                worker.stop()
        return usable

    def fill(self, toolchain: Toolchain, identity: str, count: int) -> None:
        """For when there is time to spare. Raises ConfigError."""
        workers = self.take(toolchain, identity)
        try:
            while len(workers) < count:
                workers.append(WorkerProcess(toolchain, is_eager=True))
        finally:
            self.give_back(workers, toolchain, identity)

    def give_back(self, workers: list[WorkerProcess], toolchain: Toolchain, identity: str) -> None:
        with self._lock:
            if self._pid == os.getpid() and not self._is_closed and self._purpose == _purpose(toolchain, identity):
                self._idle += workers
                return
        for worker in workers:
            worker.stop()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._pid == os.getpid():
                stop_all(self._idle)


def _purpose(toolchain: Toolchain, identity: str) -> object:
    return toolchain, identity, inherited_environment(toolchain)
