"""A shared cache on any fsspec store. Whatever the store does, it costs one warning and a bounded wait."""

import os
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from rocdl_build.cache.remote_url import RemoteUrl
from rocdl_build.cache.store import entry_name, unseal
from rocdl_build.protocol import AnyResult, Reply

CONCURRENT_REQUESTS = 16
_FORBIDDEN = 403


class RemoteStore:
    def __init__(self, url: RemoteUrl, read_only: bool, timeout: float, warn: Callable[[str], None]) -> None:
        self.read_only, self.url, self._timeout, self._warn = read_only, url, timeout, warn
        self._lock = threading.Lock()
        self._requests: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = queue.SimpleQueue()
        self._uploads: list[Future[Any]] = []
        self._options: dict[str, Any] | None = None
        self._filesystem: Any = None
        self._root = ""
        self._warned = False
        self._slow_seconds = 0.0
        self._threads: list[threading.Thread] = []
        self._damaged: set[str] = set()
        self._was_denied = False
        self.is_down = False
        self.hits = self.uploads = 0

    def connect(self) -> None:
        """Imports the store's package, which a build with nothing to do never needs."""
        with self._lock:
            if self._options is None:
                self._options = self.url.storage_options(self._timeout, CONCURRENT_REQUESTS)
            # Daemon threads, unlike an executor's, do not hold up the exit while a request hangs. A fork has none.
            if not (self._threads and self._threads[0].is_alive()):
                self._requests = queue.SimpleQueue()
                self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(CONCURRENT_REQUESTS)]
                for thread in self._threads:
                    thread.start()

    def get(self, key: str) -> tuple[Reply[AnyResult], bytes] | None:
        if self.is_down:
            return None
        self.connect()
        started = time.monotonic()
        future = self._submit(lambda: self._download(key))
        if not wait([future], self._timeout).done:
            self._give_up(f"gave no answer in {self._timeout:g} s")
            return None
        if (took := time.monotonic() - started) > self._timeout / 5:
            self._slow_seconds += took
            if self._slow_seconds > self._timeout * 5:
                self._give_up("is too slow")
        if (data := future.result()) is None:
            return None
        if (reply := unseal(key, data)) is None:
            self._damaged.add(key)
            self._warn_once("holds a damaged entry; building that step here")
            return None
        self.hits += 1
        return reply, data

    def put(self, key: str, sealed: Callable[[], bytes | None], unless_present: bool = False) -> None:
        if not (self.read_only or self.is_down):
            self.connect()
            self._uploads.append(self._submit(lambda: self._upload(key, sealed, unless_present)))

    def finish(self) -> None:
        """Waits for the uploads as long as they keep finishing."""
        waiting = set(self._uploads)
        while waiting and not self.is_down:
            done, waiting = wait(waiting, self._timeout)
            if waiting and len(done) <= CONCURRENT_REQUESTS:
                self._give_up("is too slow to take the uploads")
        if self._was_denied and not (self.hits or self.uploads):
            self._warn_once("refused every read; either it has none of these entries, or the credentials are wrong")

    def close(self) -> None:
        """Ends the threads. One that hangs in a request ends when that does."""
        was_down, self.is_down = self.is_down, True
        for _ in self._threads:
            self._requests.put(None)
        deadline = time.monotonic() + (0 if was_down else 1)
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _submit(self, request: Callable[[], Any]) -> "Future[Any]":
        future: Future[Any] = Future()
        self._requests.put((future, request))
        return future

    def _serve(self) -> None:
        for future, request in iter(self._requests.get, None):
            result = None
            try:
                result = None if self.is_down else request()
            except Exception as error:
                # Only the kind of error: its text can quote a URL or a header with credentials.
                self._give_up(f"failed ({type(error).__name__})")
            future.set_result(result)

    def _path(self, key: str) -> str:
        import fsspec

        if self._filesystem is None:
            filesystem, root = fsspec.core.url_to_fs(self.url.base, **(self._options or {}))
            self._root, self._filesystem = root.rstrip("/"), filesystem
        return f"{self._root}/{entry_name(key)}{self.url.query}"

    def _download(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            # With a start, s3fs reads at once instead of asking for the size first.
            return bytes(self._filesystem.cat_file(path, start=0))
        except FileNotFoundError:
            return None
        except Exception as error:
            # S3 says 403 for a missing key when the reader may not list the bucket.
            if not (isinstance(error, PermissionError) or getattr(error, "status", None) == _FORBIDDEN):
                raise
            self._was_denied = True
            return None

    def _upload(self, key: str, sealed: Callable[[], bytes | None], unless_present: bool) -> None:
        path = self._path(key)
        if unless_present and key not in self._damaged and self._filesystem.isfile(path):
            return
        if (data := sealed()) is None:
            return
        if getattr(self._filesystem, "async_impl", False):
            self._filesystem.pipe_file(path, data)  # object stores write atomically, and have no folders
        else:
            partial = f"{path}.{os.urandom(8).hex()}"
            self._filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
            self._filesystem.pipe_file(partial, data)
            self._filesystem.mv(partial, path)
        self.uploads += 1

    def _give_up(self, cause: str) -> None:
        self.is_down = True
        self._warn_once(f"{cause}; going on without it")

    def _warn_once(self, cause: str) -> None:
        with self._lock:
            if not self._warned:
                self._warned = True
                self._warn(f"the remote cache {self.url} {cause}")
