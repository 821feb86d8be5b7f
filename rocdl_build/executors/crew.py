"""The idle workers of one toolchain, and the nursery that more come from. One thread at a time may use it."""

from rocdl_build.executors.nursery import Nursery
from rocdl_build.executors.process import WorkerProcess
from rocdl_build.spec.toolchain import Toolchain


class Crew:
    def __init__(self, toolchain: Toolchain, is_eager: bool = False) -> None:
        """Starts nothing yet. See Nursery for `is_eager`."""
        self._toolchain, self._is_eager = toolchain, is_eager
        self._nursery: Nursery | None = None
        self.idle: list[WorkerProcess] = []

    @property
    def has_started(self) -> bool:
        return self._nursery is not None

    def hire(self) -> WorkerProcess:
        """Raises ConfigError."""
        return self.idle.pop() if self.idle else self._new_worker()

    def fill(self, count: int) -> None:
        """Does not wait for them. Raises ConfigError."""
        while len(self.idle) < count:
            self.idle.append(self._new_worker())

    def _new_worker(self) -> WorkerProcess:
        if self._nursery is not None and self._nursery.process.poll() is not None:
            self._stop_nursery()
        self._nursery = self._nursery or Nursery(self._toolchain, self._is_eager)
        return WorkerProcess(self._nursery)

    def dismiss_unusable(self) -> None:
        for worker in [worker for worker in self.idle if not worker.is_usable()]:
            self.idle.remove(worker)
            worker.stop()

    def stop(self) -> None:
        """The nursery goes first, so that no worker is born in a folder that is being removed."""
        self._stop_nursery()
        while self.idle:
            self.idle.pop().stop()

    def _stop_nursery(self) -> None:
        if self._nursery is not None:
            self._nursery.stop()
            self._nursery = None
