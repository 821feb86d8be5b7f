"""Idle workers. A process that builds many times keeps them from one build to the next."""

import os
import threading

from rocdl_build.executors.crew import Crew
from rocdl_build.executors.nursery import Nursery, inherited_environment
from rocdl_build.spec.toolchain import Toolchain


class Spares:
    def __init__(self, unassigned: Nursery | None = None) -> None:
        """The first crew gets `unassigned`, which whoever started it must stop too."""
        self._lock, self._unassigned = threading.Lock(), unassigned
        # As many as there have been builds at once.
        self._crews: list[Crew] = []
        self._purpose: object = None
        self._pid, self._is_closed = os.getpid(), False

    def take(self, toolchain: Toolchain, identity: str) -> Crew:
        """A worker has loaded its toolchain, so it must go when that or its content changes."""
        if self._pid != os.getpid():
            return Crew(toolchain)  # ours are those of the process that this one was forked from
        purpose = _purpose(toolchain, identity)
        with self._lock:
            if self._purpose not in (purpose, _purpose(toolchain, "")):
                self._stop_crews()
            self._purpose = purpose
            crew = self._crews.pop() if self._crews else Crew(toolchain, is_eager=True, unassigned=self._unassigned)
            self._unassigned = None
        crew.dismiss_unusable()
        return crew

    def fill(self, toolchain: Toolchain, identity: str, count: int) -> None:
        """`identity` is "" for a build that is about to come, and that will find it out. Raises ConfigError."""
        crew = self.take(toolchain, identity)
        try:
            crew.fill(count)
        finally:
            self.give_back(crew, toolchain, identity)

    def give_back(self, crew: Crew, toolchain: Toolchain, identity: str) -> None:
        with self._lock:
            is_wanted = self._pid == os.getpid() and not self._is_closed and crew.has_started
            if is_wanted and self._purpose == _purpose(toolchain, identity):
                self._crews.append(crew)
                return
        crew.stop()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._pid == os.getpid():
                self._stop_crews()

    def _stop_crews(self) -> None:
        while self._crews:
            self._crews.pop().stop()


def _purpose(toolchain: Toolchain, identity: str) -> object:
    return toolchain, identity, inherited_environment(toolchain.bindings_root)
