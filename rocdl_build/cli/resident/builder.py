"""Runs builds one after another, with what the earlier ones left: workers, plans and outcomes."""

import argparse
import contextlib
import gc
import threading
from collections.abc import Callable, Iterator

import msgspec

from rocdl_build.build.head_start import workers_for_an_edit
from rocdl_build.build.memory import Memory
from rocdl_build.build.result import Listener
from rocdl_build.build.run import Build
from rocdl_build.build.services import Services
from rocdl_build.cache.identity import files_below, own_identity
from rocdl_build.cli import running
from rocdl_build.errors import ConfigError
from rocdl_build.executors.spares import Spares
from rocdl_build.graph.graph import Graph
from rocdl_build.graph.rule import AnyRule
from rocdl_build.spec import shipped
from rocdl_build.spec.project import ProjectSpec
from rocdl_build.stamps import Stamp, stamp_of

# None while a build is wanted. After that, it tells which rules' jobs are not worth finishing.
Verdict = Callable[[AnyRule], bool] | None
_VERDICT_SECONDS = 0.02
_BUILDS_PER_COLLECTION = 16


class Builder:
    def __init__(self) -> None:
        self._own_files = _own_files()
        self._spares, self._memory = Spares(), Memory(own_identity())
        # Holding it keeps its pipelines and plans for the next build.
        self._last_graph: Graph | None = None
        self._builds = 0

    def is_outdated(self) -> bool:
        """Whether rocdl-build itself has changed since this process loaded it."""
        return _own_files() != self._own_files

    @contextlib.contextmanager
    def open(
        self, project: ProjectSpec, arguments: argparse.Namespace, listener: Listener, only: set[str] | None = None
    ) -> Iterator[Build]:
        """Raises ConfigError."""
        options = msgspec.structs.replace(running.options_of(arguments), spares=self._spares, memory=self._memory)
        self._builds += 1
        with contextlib.closing(Build(project, options, listener, only)) as build:
            self._last_graph = build.graph
            yield build

    def warm_up(self, services: Services) -> None:
        """For builds like the one that had these."""
        with contextlib.suppress(ConfigError):  # a build that needs a worker reports it
            self._spares.fill(services.toolchain, services.identity_key, workers_for_an_edit(services.options))

    def tidy(self) -> None:
        """For when nobody waits. A build's tasks refer to each other, so only the collector frees them."""
        if self._builds >= _BUILDS_PER_COLLECTION:
            self._builds = 0
            gc.collect()

    def close(self) -> None:
        self._spares.close()


def _own_files() -> dict[str, Stamp | None]:
    return {path: stamp_of(path) for root in (shipped.PACKAGE, shipped.PIPELINES) for path in files_below(root)}


@contextlib.contextmanager
def supervised(build: Build, verdict: Callable[[], Verdict]) -> Iterator[None]:
    done = threading.Event()

    def supervise() -> None:
        while not done.wait(_VERDICT_SECONDS):
            if is_useless := verdict():
                build.drop(is_useless)

    thread = threading.Thread(target=supervise, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
