"""What every rule of one build shares: the toolchain's identity, the cache and the executor."""

import contextlib
import os
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from rocdl_build.cache.identity import toolchain_identity
from rocdl_build.cache.remote_url import parse_remote_url
from rocdl_build.cache.store import LocalStore, default_folder
from rocdl_build.cache.tiers import Cache
from rocdl_build.digests import key_of
from rocdl_build.errors import Diagnostic, is_switched_on
from rocdl_build.executors.executor import Executor, R, run_on
from rocdl_build.protocol import Job, Reply
from rocdl_build.spec.project import ProjectSpec

if TYPE_CHECKING:
    from rocdl_build.build.depfile import Depfile
    from rocdl_build.build.memory import Memory
    from rocdl_build.cache.remote import RemoteStore
    from rocdl_build.executors.spares import Spares


class RunOptions(msgspec.Struct, frozen=True):
    """How to build. Of these only `dump_passes` changes what is written, and it only adds files."""

    jobs: int | None = None
    cache: Path | None = None
    remote: str | None = None
    remote_read_only: bool = False
    use_remote: bool = True
    # If not, every task runs and no earlier result is used.
    use_cache: bool = True
    cluster: str | None = None
    dump_passes: bool = False
    depfile: "Depfile | None" = None
    # What the caller keeps from one build to the next.
    spares: "Spares | None" = None
    memory: "Memory | None" = None


class Services:
    def __init__(self, project: ProjectSpec, options: RunOptions) -> None:
        self.options, self.toolchain, self.timeout = options, project.toolchain, project.timeout
        self._jobs = options.jobs or len(os.sched_getaffinity(0))
        self._warnings: list[str] = []
        folder = options.cache or default_folder()
        self.identity = toolchain_identity(
            project.toolchain, folder, options.memory.own_identity if options.memory else ""
        )
        self.identity_key = key_of(self.identity)
        self._cleanups = contextlib.ExitStack()
        if options.use_cache:
            self.cache = Cache(LocalStore(folder), self._remote(project), self.warn)
        else:
            scratch = self._cleanups.enter_context(tempfile.TemporaryDirectory(prefix="rocdl-build-"))
            self.cache = Cache(LocalStore(Path(scratch)), None, self.warn, bypassed=LocalStore(folder))
        self._executor: Executor | None = None
        # Beside a cluster, for the jobs that need this machine's files.
        self._executor_here: Executor | None = None
        self._lock, self._pid = threading.Lock(), os.getpid()

    def _remote(self, project: ProjectSpec) -> "RemoteStore | None":
        url, folder = self.options.remote, None
        if url is None:
            url = os.environ.get("ROCDL_BUILD_REMOTE_CACHE")
        if url is None:
            url, folder = project.cache.remote, project.root
        if not (url and self.options.use_remote):
            return None
        from rocdl_build.cache.remote import RemoteStore

        is_read_only = (
            self.options.remote_read_only or project.cache.read_only or is_switched_on("ROCDL_BUILD_REMOTE_READ_ONLY")
        )
        return RemoteStore(parse_remote_url(url, folder), is_read_only, project.cache.timeout, self.warn)

    def warn(self, message: str) -> None:
        self._warnings.append(message)

    def warnings(self) -> list[Diagnostic]:
        if self._executor is not None:
            self._warnings += self._executor.take_warnings()
        return [Diagnostic("warning", message) for message in self._warnings]

    def executor(self) -> Executor:
        """Made on first use, so that a build with nothing to do needs none."""
        with self._lock:
            if self._executor is None:
                self._executor = self._new_executor()
            return self._executor

    def _new_executor(self) -> Executor:
        if self.options.cluster is None:
            return self._new_local_executor()
        from rocdl_build.executors.dask import DaskExecutor

        return DaskExecutor(self.options.cluster, self.toolchain.chosen, self.identity)

    def _new_local_executor(self) -> Executor:
        from rocdl_build.executors.local import LocalExecutor

        executor = LocalExecutor(self.toolchain, self._jobs, self.options.spares, self.identity_key)
        if os.getpid() != self._pid:
            executor.close_when_fork_ends()
        return executor

    def _executor_for(self, job: Job[R]) -> Executor:
        if self.options.cluster is None or not job.outside_files:
            return self.executor()
        with self._lock:
            if self._executor_here is None:
                self._executor_here = self._new_local_executor()
            return self._executor_here

    def threads(self) -> int:
        """Threads only wait, so there are enough to keep every worker and connection busy."""
        workers = self.executor().size if self.options.cluster else self._jobs
        return max(2 * workers, 16 if self.cache.remote else 0)

    def run(self, job: Job[R]) -> Reply[R]:
        """Raises JobFailed."""
        return run_on(self._executor_for(job), job, job.time_limit(self.timeout))

    def release_workers(self) -> None:
        if self._executor is not None:
            self._executor.close()
        if self._executor_here is not None:
            self._executor_here.close()

    def close(self) -> None:
        self.release_workers()
        if self.cache.remote:
            self.cache.remote.close()
        self._cleanups.close()
