"""The build folder: its lock, and a ledger of what we wrote there, so that we delete nothing else."""

import contextlib
import fcntl
import os
import shutil
import threading
from collections.abc import Callable, Container, Iterable, Mapping
from pathlib import Path

import msgspec

from rocdl_build.artifacts.layout import RUN_FOLDER, STATE_FOLDER
from rocdl_build.artifacts.manifest import Listed
from rocdl_build.digests import file_digest
from rocdl_build.errors import ConfigError
from rocdl_build.files import shown, write_atomically
from rocdl_build.spec.project import MANIFEST_FILE

# The owner of a file that is known only from a manifest.
_INHERITED = ""


class BuildFolder:
    def __init__(self, path: Path, digest_of: Callable[[str], str | None] = file_digest) -> None:
        self._digest_of = digest_of
        self.path, self.state = path, path / STATE_FOLDER
        self._ledger = self.state / "written"
        self._lock = threading.RLock()
        self._descriptor: int | None = None
        # owner -> file -> every digest that the file may have since the owner last finished.
        self._owned: dict[str, dict[str, set[str]]] = {}
        self._owner_of: dict[str, str] = {}
        self._is_loaded = False
        # There from a build's first write until a whole build has swept the folder.
        self._unswept = self.state / "unswept"
        self._is_marked = False

    def acquire(self, on_wait: Callable[[], None]) -> None:
        """Builds of one folder take turns. The kernel drops the lock however the process ends."""
        try:
            self.state.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(self.state / "lock", os.O_RDWR | os.O_CREAT, 0o666)
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                on_wait()
                fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            shutil.rmtree(self.state / "partial", ignore_errors=True)
            (self.state / "partial").mkdir(exist_ok=True)
        except OSError as error:
            raise ConfigError(f"cannot use the build folder: {error.strerror}", shown(self.path)) from None

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def damaged(self, files: Mapping[str, str]) -> Iterable[tuple[str, str]]:
        for name, expected in files.items():
            if (actual := self._digest_of(f"{self.path}/{name}")) != expected:
                yield name, "is missing" if actual is None else "was changed"

    def publish(self, owner: str, files: Mapping[str, bytes], digests: Mapping[str, str]) -> None:
        """Makes `files` the owner's only files. Each is in the ledger before it is on disk."""
        for name in files:
            if not _is_inside(name):
                raise OSError(0, "an output's name leads outside the build folder", name)
        with self._lock:
            self._load()
            if not self._is_marked:
                self._unswept.touch()
                self._is_marked = True
            with self._ledger.open("ab", buffering=0) as ledger:
                ledger.write(b"\n" + b"\n".join(msgspec.json.encode([owner, name, digests[name]]) for name in files))
            for name in files:
                self._note(owner, name, digests[name])
            self._remove(owner, self._owned.get(owner, {}).keys() - files.keys(), only_unchanged=True)
            for name, data in files.items():
                if file_digest(f"{self.path}/{name}") != digests[name]:
                    write_atomically(self.path / name, data, self.state / "partial" / str(os.getpid()))
                self._owned[owner][name] = {digests[name]}

    def retract(self, owner: str, folder: str) -> None:
        """Removes a failed rule's files. No old binary may outlive a failure, damaged or not; an edited stage may."""
        with self._lock:
            self._load()
            binaries = [name for name in self._owned.get(owner, ()) if not name.endswith(".mlir")]
            self._remove(owner, binaries, only_unchanged=False)
            self.clean(owner, folder)

    def clean(self, owner: str, folder: str) -> list[str]:
        """Removes a rule's files, and returns those that stay because they were edited."""
        with self._lock:
            self._load()
            inherited = [name for name in self._owned.get(_INHERITED, ()) if os.path.dirname(name) == folder]
            self._remove(_INHERITED, inherited, only_unchanged=True)
            own = list(self._owned.get(owner, ()))
            self._remove(owner, own, only_unchanged=True)
            return [name for name in own if (self.path / name).exists()]

    def sweep(self, current: Container[str], is_concerned: Callable[[str], bool]) -> None:
        """Removes the files that concern us and that no current rule owns, unless they were edited."""
        with self._lock:
            self._load()
            for owner in [owner for owner in self._owned if owner not in current]:
                self._remove(owner, filter(is_concerned, self._owned[owner]), only_unchanged=True)

    def written(self) -> dict[str, set[str]]:
        """Each of our files, with the digests that it may have."""
        with self._lock:
            self._load()
            return {name: self._owned[owner][name] for name, owner in self._owner_of.items()}

    def upload_round(self) -> str:
        """Changes whenever uploads to the remote cache were lost."""
        return file_digest(f"{self.state}/upload-round") or ""

    def start_upload_round(self) -> None:
        write_atomically(self.state / "upload-round", os.urandom(16), self.state / "partial" / "upload-round")

    @property
    def needs_sweep(self) -> bool:
        return self._unswept.exists()

    def compact(self, was_swept: bool) -> None:
        with self._lock:
            self._load()
            lines = [
                msgspec.json.encode([owner, name, digest])
                for owner, files in self._owned.items()
                for name, digests in files.items()
                for digest in digests
            ]
            write_atomically(self._ledger, b"\n".join(lines), self.state / "partial" / "ledger")
            if was_swept:
                self._unswept.unlink(missing_ok=True)
                self._is_marked = False

    def load(self) -> None:
        """Reads the ledger ahead of its first use."""
        with self._lock:
            self._load()

    def reload(self) -> None:
        """Takes in what forked processes have added."""
        with self._lock:
            self._is_loaded = self._is_marked = False

    def claim(self, owner: str, digests: Mapping[str, str]) -> None:
        """Confirms an up-to-date rule's files: the ledger may have lost them, and a killed build added others."""
        with self._lock:
            self._load()
            for name, digest in digests.items():
                self._note(owner, name, digest)
            self._remove(owner, self._owned.get(owner, {}).keys() - digests.keys(), only_unchanged=True)

    def _note(self, owner: str, name: str, digest: str) -> None:
        previous = self._owner_of.get(name, owner)
        digests = self._owned.get(previous, {}).pop(name, set())
        self._owned.setdefault(owner, {})[name] = digests | {digest}
        self._owner_of[name] = owner

    def _load(self) -> None:
        if self._is_loaded:
            return
        self._is_loaded = True
        with contextlib.suppress(OSError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            listed = msgspec.json.decode((self.path / MANIFEST_FILE).read_bytes(), type=Listed)
            for name, digest in listed.outputs.items():
                if _is_inside(name) and name not in self._owner_of:
                    self._note(_INHERITED, name, digest)
        decoder = msgspec.json.Decoder(tuple[str, str, str])
        for line in self._ledger.read_bytes().splitlines() if self._ledger.is_file() else ():
            with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                owner, name, digest = decoder.decode(line)
                if _is_inside(name):
                    self._note(owner, name, digest)

    def _remove(self, owner: str, names: Iterable[str], only_unchanged: bool) -> None:
        for name in list(names):
            path, digests = self.path / name, self._owned[owner].pop(name)
            del self._owner_of[name]
            if path.is_file() and (not only_unchanged or file_digest(str(path)) in digests):
                path.unlink()
            with contextlib.suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (self.path / parent).rmdir()


def _is_inside(name: str) -> bool:
    """No part of it is empty or starts with a dot."""
    framed = f"/{name.removeprefix(RUN_FOLDER)}/"
    return "\0" not in framed and "//" not in framed and "/." not in framed
