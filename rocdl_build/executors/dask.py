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
from rocdl_build.cache.remote_url import redacted
from rocdl_build.cache.store import default_folder
from rocdl_build.digests import key_of
from rocdl_build.errors import ConfigError, Diagnostic
from rocdl_build.executors.local import LocalExecutor
from rocdl_build.protocol import Answer, AnyJob, Failure, Job, Result
from rocdl_build.spec.formats import ToolchainTable
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.toolchain import Toolchain, find_toolchain

CONNECT_SECONDS = 10
_WITHOUT_WORKERS_SECONDS = 30
_JOBS: msgspec.msgpack.Decoder[AnyJob] = msgspec.msgpack.Decoder(AnyJob)
_starting = threading.Lock()


@functools.cache
def _own_pool(toolchain: Toolchain, identity: str) -> LocalExecutor:
    """By identity too, so that processes started before an upgrade serve no build after it."""
    pool = LocalExecutor(toolchain, os.cpu_count() or 1)
    atexit.register(pool.close)
    return pool


@functools.lru_cache(maxsize=64)
def _admit(wanted: bytes) -> LocalExecutor | str:
    """This machine's workers for a client, or why it is refused. Worked out once for each client."""
    _, table, identity = msgspec.json.decode(wanted, type=tuple[str, ToolchainTable, dict[str, str]])
    try:
        toolchain = find_toolchain(table, Path.cwd(), Origin(None))
    except ConfigError as error:
        return error.diagnostic.message
    own = toolchain_identity(toolchain, default_folder())
    if differing := [part for part in identity if own.get(part) != identity[part]]:
        return f"it has another toolchain ({', '.join(differing)})"
    return _own_pool(toolchain, key_of(own))


class _Receipt(msgspec.Struct, frozen=True):
    worker: str
    # Or, as text, why the worker is refused.
    answer: Answer | str


def run_on_worker(job: bytes, toolchain: bytes, timeout: float) -> bytes:
    """Runs in a Dask worker, and returns a receipt.

    The job goes to a child process, so that an abort in LLVM leaves the Dask worker standing.
    """
    from distributed import get_worker

    with _starting:
        executor = _admit(toolchain)
    answer: Answer | str
    try:
        answer = executor if isinstance(executor, str) else executor.answer(_JOBS.decode(job), timeout)
    except ConfigError as error:
        answer = error.diagnostic.message
    return msgspec.msgpack.encode(_Receipt(get_worker().address, answer))


class DaskExecutor:
    def __init__(self, address: str, table: ToolchainTable, identity: dict[str, str]) -> None:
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
        self._toolchain = msgspec.json.encode([self._client.id, table, identity])
        self._warnings: list[str] = []
        self._refused: dict[str, str] = {}
        self._is_lost = False
        self.size = max(sum(self._client.nthreads().values()), 2)

    def warm_up(self) -> None:
        """The cluster's workers are not ours to start."""

    def answer(self, job: Job[Result], timeout: float) -> Answer:
        try:
            return self._from_any_worker(msgspec.msgpack.encode(job), timeout)
        except Exception as error:
            cause = str(error) if isinstance(error, ConnectionError) else f"{type(error).__name__}: {error}"
            return Failure((Diagnostic("error", f"the cluster could not run the job: {cause[:300]}"),), cause="machine")

    def drop(self, is_useless: Callable[[Job[Result]], bool]) -> None:
        pass  # a job that has been sent runs to its end

    def take_warnings(self) -> list[str]:
        warnings, self._warnings = self._warnings, []
        return warnings

    def _from_any_worker(self, job: bytes, timeout: float) -> Answer:
        while True:
            accepted = self._accepted() if self._refused else None
            if accepted == []:
                raise ConnectionError(f"every worker is refused; {next(iter(self._refused.values()))}")
            future = self._client.submit(run_on_worker, job, self._toolchain, timeout, pure=False, workers=accepted)
            if (receipt := self._receipt(future, accepted)) is None:
                continue
            if not isinstance(receipt.answer, str):
                return receipt.answer
            if receipt.worker not in self._refused:
                self._refused[receipt.worker] = receipt.answer
                self._warnings.append(f"the Dask worker {receipt.worker} is refused: {receipt.answer}")

    def _accepted(self) -> list[str]:
        return [address for address in self._client.nthreads() if address not in self._refused]

    def _receipt(self, future: Any, restricted_to: list[str] | None) -> _Receipt | None:
        """None if every worker that the job was limited to is gone, so that it must be sent again."""
        last_seen = time.monotonic()
        while True:
            try:
                return msgspec.msgpack.decode(future.result(timeout=2), type=_Receipt)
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
