"""Memory, the local store and the remote one, as one cache in which each key is made at most once."""

import contextlib
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from rocdl_build.cache.store import KEY, LocalStore, seal
from rocdl_build.files import shown
from rocdl_build.protocol import Files, JobFailed, Reply, Result

if TYPE_CHECKING:
    from rocdl_build.cache.remote import RemoteStore

_KEPT_IN_MEMORY = 64
R = TypeVar("R", bound=Result)


class Cache:
    def __init__(
        self,
        local: LocalStore,
        remote: "RemoteStore | None",
        warn: Callable[[str], None],
        bypassed: LocalStore | None = None,
    ) -> None:
        """`bypassed` is never read. What it holds is kept true, or a stale entry would come back in a later build."""
        self.local, self.remote, self._warn, self._bypassed = local, remote, warn, bypassed
        self._lock = threading.Lock()
        self._making: dict[str, threading.Lock] = {}
        self._recent: OrderedDict[str, Reply[Any]] = OrderedDict()
        # A failure is never stored, since its cause may be gone next time. Within one build it stands.
        self._failures: dict[str, JobFailed] = {}
        self._shared: set[str] = set()
        self._is_writable = True

    def obtain(self, key: str, make: Callable[[], Reply[R]], share: bool = True) -> Reply[R]:
        """Raises what `make` raises."""
        with self._lock:
            making = self._making.setdefault(key, threading.Lock())
        with making:
            if failure := self._failures.get(key):
                raise JobFailed(failure.failure, failure.job)
            reply: Reply[R] = self._recent.get(key) or self._load_or_make(key, make, share)
            with self._lock:
                self._recent[key] = reply
                self._recent.move_to_end(key)
                if len(self._recent) > _KEPT_IN_MEMORY:
                    self._recent.popitem(last=False)
            return reply

    def _load_or_make(self, key: str, make: Callable[[], Reply[Result]], share: bool) -> Reply[Any]:
        remote = self.remote if share and key not in self._shared else None
        self._shared.add(key)
        if reply := self.local.get(key):
            if remote:
                remote.put(key, lambda: self._sealed(key), unless_present=True)
            return reply
        if remote and (found := remote.get(key)):
            self._keep(key, found[1])
            return found[0]
        try:
            made = make()
        except JobFailed as error:
            # A new one, since the old one's traceback holds on to the job's inputs.
            self._failures[key] = JobFailed(error.failure, error.job)
            raise
        sealed = seal(key, made)
        self._keep(key, sealed)
        if remote:
            # Read back when its turn comes, so that a long queue of uploads holds no memory.
            remote.put(key, (lambda: self._sealed(key)) if self._is_writable else (lambda: sealed))
        return made

    def obtain_quietly(self, key: str, make: Callable[[], Reply[R]]) -> Reply[R]:
        """A local hit stays local, so that a build with nothing to do never calls the remote store."""
        found: Reply[Any] | None = self.local.get(key)
        return found or self.obtain(key, make)

    def fetch_pack(self, key: str) -> None:
        """Copies the entries of a pack to the local store, which checks each when it is read."""
        if self.remote and (found := self.remote.get(key)):
            members = {name: sealed for name, sealed in found[0].blobs.items() if re.fullmatch(KEY, name)}
            for name, sealed in members.items():
                self._keep(name, sealed)
            if self._is_writable:
                self._shared |= {key, *members}

    def share_pack(self, key: str, members: Sequence[str]) -> None:
        def pack() -> bytes | None:
            entries = {name: sealed for name in members if (sealed := self._sealed(name))}
            return seal(key, Reply(Files({}), entries)) if entries.keys() == set(members) else None

        if self.remote and key not in self._shared:
            self._shared.add(key)
            self.remote.put(key, pack, unless_present=True)

    def _sealed(self, key: str) -> bytes | None:
        return seal(key, reply) if (reply := self.local.get(key)) else None

    def _keep(self, key: str, sealed: bytes) -> None:
        if self._bypassed and self._bypassed.has(key):
            with contextlib.suppress(OSError):
                self._bypassed.put(key, sealed)
        try:
            self.local.put(key, sealed)
        except OSError as error:
            if self._is_writable:
                self._is_writable = False
                self._warn(f"cannot write to the cache {shown(self.local.folder)}: {error.strerror}")
