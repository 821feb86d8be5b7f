"""A shared cache on any fsspec store. Whatever the store does, it costs one warning and a bounded wait."""

import os
import queue
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from rocdl_build.cache.store import entry_name, unseal
from rocdl_build.errors import ConfigError
from rocdl_build.jobs import Reply

CONCURRENT_REQUESTS = 16


def redacted(url: str) -> str:
    return re.sub(r"(?<=://).*@|\?.*", "", url, flags=re.DOTALL)


def _storage_options(url: str, timeout: float) -> dict[str, Any]:
    import fsspec

    protocol = url.partition("://")[0] if "://" in url else "file"
    try:
        fsspec.get_filesystem_class(protocol)
    except ImportError:
        extra = "rocdl-build's `s3` extra" if protocol == "s3" else "its fsspec package"
        raise ConfigError(f"the remote cache {redacted(url)} needs {extra}; install it") from None
    except ValueError:
        raise ConfigError(f"the remote cache {redacted(url)} has a protocol that fsspec does not know") from None
    options: dict[str, Any] = {}
    if protocol in ("s3", "s3a"):
        limits = {"connect_timeout": timeout, "read_timeout": timeout, "retries": {"max_attempts": 1}}
        options = {"config_kwargs": limits | {"max_pool_connections": CONCURRENT_REQUESTS}, "use_listings_cache": False}
    return options


class RemoteStore:
    def __init__(self, url: str, read_only: bool, timeout: float, warn: Callable[[str], None]) -> None:
        self.read_only, self._url, self._timeout, self._warn = read_only, url, timeout, warn
        self._lock = threading.Lock()
        self._requests: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        self._uploads: list[Future[Any]] = []
        self._options: dict[str, Any] | None = None
        self._filesystem: Any = None
        self._root = ""
        self._warned = False
        self._slow_seconds = 0.0
        self.is_down = False
        self.hits = self.uploads = 0

    def connect(self) -> None:
        """Imports the store's package, which a build with nothing to do never needs."""
        with self._lock:
            if self._options is None:
                self._options = _storage_options(self._url, self._timeout)
                # Daemon threads, unlike an executor's, do not hold up the exit while a request hangs.
                for _ in range(CONCURRENT_REQUESTS):
                    threading.Thread(target=self._serve, daemon=True).start()

    def get(self, key: str) -> tuple[Reply, bytes] | None:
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
            self._warn_once("holds a damaged entry; building that step here")
            return None
        self.hits += 1
        return reply, data

    def put(self, key: str, sealed: Callable[[], bytes | None], unless_present: bool = False) -> None:
        if not (self.read_only or self.is_down):
            self.connect()
            self._uploads.append(self._submit(lambda: self._upload(key, sealed, unless_present)))

    def close(self) -> None:
        """Waits for the uploads as long as they keep finishing."""
        waiting = set(self._uploads)
        while waiting and not self.is_down:
            done, waiting = wait(waiting, self._timeout)
            if waiting and len(done) <= CONCURRENT_REQUESTS:
                self._give_up("is too slow to take the uploads")

    def _submit(self, request: Callable[[], Any]) -> "Future[Any]":
        future: Future[Any] = Future()
        self._requests.put((future, request))
        return future

    def _serve(self) -> None:
        while True:
            future, request = self._requests.get()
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
            filesystem, root = fsspec.core.url_to_fs(self._url, **(self._options or {}))
            self._root, self._filesystem = root.rstrip("/"), filesystem
        return f"{self._root}/{entry_name(key)}"

    def _download(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            # With a start, s3fs reads at once instead of asking for the size first.
            return bytes(self._filesystem.cat_file(path, start=0))
        except FileNotFoundError:
            return None

    def _upload(self, key: str, sealed: Callable[[], bytes | None], unless_present: bool) -> None:
        path = self._path(key)
        if (unless_present and self._filesystem.isfile(path)) or (data := sealed()) is None:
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
                self._warn(f"the remote cache {redacted(self._url)} {cause}")
