"""Sends jobs to a Dask scheduler. Jobs carry their inputs, so the workers need no shared file system."""

import asyncio
import atexit
import functools
import logging
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from rocdl_build.cache.identity import toolchain_identity
from rocdl_build.cache.keys import key_of
from rocdl_build.cache.remote import redacted
from rocdl_build.cache.store import default_folder
from rocdl_build.errors import ConfigError, Diagnostic
from rocdl_build.jobs import Job, Reply
from rocdl_build.spec.formats import ToolchainTable
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.toolchain import Toolchain, find_toolchain
from rocdl_build.tasks.pool import WorkerPool

CONNECT_SECONDS = 10
_WITHOUT_WORKERS_SECONDS = 30
_starting = threading.Lock()


@functools.cache
def _own_pool(toolchain: Toolchain, identity: str) -> WorkerPool:
    """By identity too, so that processes started before an upgrade serve no build after it."""
    pool = WorkerPool(toolchain, os.cpu_count() or 1)
    atexit.register(pool.close)
    return pool


@functools.lru_cache(maxsize=64)
def _admit(build: bytes) -> WorkerPool | str:
    """This machine's pool for a build, or why it is refused. Worked out once per build."""
    _, table, identity = msgspec.json.decode(build, type=tuple[str, ToolchainTable, dict[str, str]])
    try:
        toolchain = find_toolchain(table, Path.cwd(), Origin(None))
    except ConfigError as error:
        return error.diagnostic.message
    own = toolchain_identity(toolchain, default_folder())
    if differing := [part for part in identity if own.get(part) != identity[part]]:
        return f"it has another toolchain ({', '.join(differing)})"
    return _own_pool(toolchain, key_of(own))


def run_on_worker(job: bytes, build: bytes, timeout: float) -> tuple[str, str, bytes]:
    """Runs in a Dask worker, and returns (its address, why it is refused, the reply).

    The job goes to a child process, so that an abort in LLVM leaves the Dask worker standing.
    """
    from distributed import get_worker

    with _starting:
        pool = _admit(build)
    if isinstance(pool, str):
        return get_worker().address, pool, b""
    return get_worker().address, "", msgspec.msgpack.encode(pool.run(msgspec.msgpack.decode(job, type=Job), timeout))


class ClusterPool:
    def __init__(
        self, address: str, table: ToolchainTable, identity: dict[str, str], warn: Callable[[str], None]
    ) -> None:
        try:
            import distributed
        except ImportError:
            raise ConfigError("--cluster needs rocdl-build's `cluster` extra; install it") from None
        # Dask logs tracebacks for failures that we report ourselves. Its client has a level of its own.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ConfigError(f"cannot reach the Dask scheduler {redacted(address)} ({type(error).__name__})") from None
        self._build, self._warn = msgspec.json.encode([self._client.id, table, identity]), warn
        self._refused: dict[str, str] = {}
        self._is_lost = False
        self.size = max(sum(self._client.nthreads().values()), 2)

    def warm_up(self) -> None:
        """The cluster's workers are not ours to start."""

    def run(self, job: Job, timeout: float) -> Reply:
        try:
            return self._run(msgspec.msgpack.encode(job), timeout)
        except Exception as error:
            cause = str(error) if isinstance(error, ConnectionError) else f"{type(error).__name__}: {error}"
            return Reply(diagnostics=(Diagnostic("error", f"the cluster could not run the job: {cause[:300]}"),))

    def _run(self, job: bytes, timeout: float) -> Reply:
        while True:
            accepted = self._accepted() if self._refused else None
            if accepted == []:
                raise ConnectionError(f"every worker is refused; {next(iter(self._refused.values()))}")
            future = self._client.submit(run_on_worker, job, self._build, timeout, pure=False, workers=accepted)
            if (answer := self._answer(future, accepted)) is None:
                continue
            address, refusal, reply = answer
            if not refusal:
                return msgspec.msgpack.decode(reply, type=Reply)
            if address not in self._refused:
                self._refused[address] = refusal
                self._warn(f"the Dask worker {address} is refused: {refusal}")

    def _accepted(self) -> list[str]:
        return [address for address in self._client.nthreads() if address not in self._refused]

    def _answer(self, future: Any, restricted_to: list[str] | None) -> tuple[str, str, bytes] | None:
        """None if every worker that the job was limited to is gone, so that it must be sent again."""
        last_seen = time.monotonic()
        while True:
            try:
                address, refusal, reply = future.result(timeout=2)
                return address, refusal, reply
            except (TimeoutError, asyncio.TimeoutError):
                present = self._accepted()
            if restricted_to and not set(present) & set(restricted_to):
                return None
            if present:
                last_seen = time.monotonic()
            elif self._is_lost or time.monotonic() - last_seen > _WITHOUT_WORKERS_SECONDS:
                self._is_lost = True
                raise ConnectionError(f"it has had no worker for {_WITHOUT_WORKERS_SECONDS} s")

    def close(self) -> None:
        self._client.close()
