"""What every task of one build shares: the cache, the workers and the tally."""

import os
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from rocdl_build.cache.identity import toolchain_identity
from rocdl_build.cache.keys import key_of
from rocdl_build.cache.store import LocalStore, default_folder
from rocdl_build.cache.tiers import Cache
from rocdl_build.errors import Diagnostic
from rocdl_build.jobs import Job, Reply, Reproducer
from rocdl_build.spec.project import ProjectSpec

if TYPE_CHECKING:
    from rocdl_build.tasks.cluster import ClusterPool
    from rocdl_build.tasks.pool import WorkerPool


@dataclass(frozen=True)
class RunOptions:
    """How to build. Of these only `dump_passes` changes what is written, and it only adds files."""

    jobs: int | None = None
    cache: Path | None = None
    remote: str | None = None
    remote_read_only: bool = False
    use_remote: bool = True
    cluster: str | None = None
    dump_passes: bool = False


class Engine:
    def __init__(self, project: ProjectSpec, options: RunOptions) -> None:
        self.project, self.options = project, options
        self.jobs = options.jobs or len(os.sched_getaffinity(0))
        self.notices: list[Diagnostic] = []
        folder = options.cache or default_folder()
        self.identity = toolchain_identity(project.toolchain, folder)
        self.identity_key = key_of(self.identity)
        # Set when results are to be uploaded, so that naming a new remote cache reruns the tasks and fills it.
        self.upload_mark = ""
        self.cache = Cache(LocalStore(folder), self._remote(), self.warn)
        self.codegen_runs: set[tuple[str, str, str]] = set()
        self._pool: WorkerPool | ClusterPool | None = None
        self._lock = threading.Lock()

    def _remote(self) -> Any:
        table = self.project.cache
        url = self.options.remote
        if url is None:
            url = os.environ.get("ROCDL_BUILD_REMOTE_CACHE")
        if url is None and (url := table.remote) and "://" not in url:
            url = str(self.project.root / url)
        if not (url and self.options.use_remote):
            return None
        from rocdl_build.cache.remote import RemoteStore, redacted

        by_environment = os.environ.get("ROCDL_BUILD_REMOTE_READ_ONLY", "").lower() not in ("", "0", "false", "no")
        read_only = self.options.remote_read_only or by_environment or table.read_only
        self.upload_mark = "" if read_only else key_of(redacted(url))
        return RemoteStore(url, read_only, table.timeout, self.warn)

    def warn(self, message: str) -> None:
        self.notices.append(Diagnostic("warning", message))

    @property
    def pool(self) -> "WorkerPool | ClusterPool":
        with self._lock:
            if self._pool is None:
                self._pool = self._new_pool()
            return self._pool

    def _new_pool(self) -> "WorkerPool | ClusterPool":
        if self.options.cluster is None:
            from rocdl_build.tasks.pool import WorkerPool

            return WorkerPool(self.project.toolchain, self.jobs)
        from rocdl_build.tasks.cluster import ClusterPool

        return ClusterPool(self.options.cluster, self.project.toolchain.chosen, self.identity, self.warn)

    @property
    def threads(self) -> int:
        """doit's threads only wait, so there are enough to keep every worker and connection busy."""
        workers = self.pool.size if self.options.cluster else self.jobs
        return max(2 * workers, 16 if self.cache.remote else 0)

    def key(self, kind: str, recipe: Any) -> str:
        return key_of([kind, self.identity_key, recipe])

    def run(self, job: Job) -> Reply:
        """Runs a job, whether or not it is cached. A crash comes back with its reproducer."""
        reply = self.pool.run(job, self.project.timeout)
        if reply.crashed:
            record = Reproducer(job, self.project.toolchain.chosen, self.project.timeout)
            return msgspec.structs.replace(reply, blobs={"reproducer": msgspec.json.encode(record)})
        return reply

    def close(self, wait_for_uploads: bool = True) -> None:
        if self._pool is not None:
            self._pool.close()
        if self.cache.remote and wait_for_uploads:
            self.cache.remote.close()
