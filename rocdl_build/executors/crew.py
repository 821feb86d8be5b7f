"""The idle workers of one toolchain, and the nursery that more come from. One thread at a time may use it."""

import msgspec

from rocdl_build.executors import scratch
from rocdl_build.executors.nursery import Nursery, inherited_environment
from rocdl_build.executors.process import WorkerProcess
from rocdl_build.protocol import Assignment
from rocdl_build.spec.toolchain import Toolchain


class Crew:
    def __init__(self, toolchain: Toolchain, is_eager: bool = False, unassigned: Nursery | None = None) -> None:
        """Starts nothing yet. It uses `unassigned` if that suits the toolchain."""
        self._assignment, self._unassigned = Assignment(toolchain, is_eager), unassigned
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
        self._nursery = self._nursery or self._new_nursery()
        return WorkerProcess(self._nursery)

    def _new_nursery(self) -> Nursery:
        environment = inherited_environment(self._assignment.toolchain.bindings_root)
        nursery, self._unassigned = self._unassigned, None
        if nursery is None or nursery.environment != environment:
            try:
                nursery = Nursery(environment)
            except OSError as error:
                raise scratch.refused(error) from None
        nursery.assign(msgspec.msgpack.encode(self._assignment))
        return nursery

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
