"""The socket on which a watch meets builds."""

import contextlib
import fcntl
import os
import queue
import select
import socket
import threading
from collections.abc import Callable
from pathlib import Path

import msgspec

from rocdl_build.cli.resident import wire
from rocdl_build.errors import ConfigError
from rocdl_build.files import shown


class Request(msgspec.Struct, frozen=True):
    arguments: list[str]
    folder: str
    environment: dict[str, str]
    umask: int
    # Both are of its standard error.
    encoding: str
    is_terminal: bool


class Caller:
    """A `rocdl-build build` that waits for us."""

    def __init__(self, connection: socket.socket, request: Request) -> None:
        self._connection, self.request = connection, request
        self._lock = threading.Lock()
        # Set once it has its status, or is to go on alone.
        self.dismissed = threading.Event()

    def tell(self, errors: str = "", output: str = "", status: int | None = None) -> None:
        with self._lock, contextlib.suppress(OSError):
            wire.send(self._connection, (errors, output, status))

    def has_left(self) -> bool:
        poller = select.poll()
        poller.register(self._connection, select.POLLIN)
        return bool(poller.poll(0))


class Door:
    def __init__(self, root: Path, knock: Callable[[], None]) -> None:
        """`knock` is called whenever there is a new caller or refusal. Raises ConfigError."""
        self.callers: queue.SimpleQueue[Caller] = queue.SimpleQueue()
        # For each build that was turned down, the setting that differs.
        self.refusals: queue.SimpleQueue[str] = queue.SimpleQueue()
        # While it is not, callers hear nothing, and so they do not wait long for a watch that is stuck.
        self.is_working = False
        self._knock, self._settings = knock, wire.settings()
        with contextlib.suppress(FileExistsError):
            os.mkdir(wire.meeting_folder(), 0o700)
        self._meeting = wire.open_meeting_folder()
        self._address = wire.address(self._meeting, str(root))
        self._socket = socket.socket(socket.AF_UNIX)
        self._listen(root)
        threading.Thread(target=self._accept, daemon=True).start()

    def _listen(self, root: Path) -> None:
        fcntl.flock(self._meeting, fcntl.LOCK_EX)
        try:
            with socket.socket(socket.AF_UNIX) as probe:
                probe.setblocking(False)
                if probe.connect_ex(self._address) in (0, socket.EAGAIN):
                    raise ConfigError("another `rocdl-build watch` is watching this folder", shown(root))
            Path(self._address).unlink(missing_ok=True)
            self._socket.bind(self._address)
            self._socket.listen()
        finally:
            fcntl.flock(self._meeting, fcntl.LOCK_UN)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._attend, args=[self._socket.accept()[0]], daemon=True).start()

    def _attend(self, connection: socket.socket) -> None:
        """Closing the connection without a status sends the build on alone."""
        with connection, contextlib.suppress(OSError, EOFError, ValueError, TypeError, msgspec.ValidationError):
            if not wire.is_same_user(connection):
                return
            connection.settimeout(wire.PATIENCE_SECONDS)
            settings, fields = wire.receive(connection)
            connection.settimeout(None)
            if other := [name for name in self._settings | settings if settings.get(name) != self._settings.get(name)]:
                self.refusals.put(other[0])
                self._knock()
                return
            caller = Caller(connection, Request(**fields))
            self.callers.put(caller)
            self._knock()
            while not caller.dismissed.wait(wire.PULSE_SECONDS):
                if self.is_working:
                    caller.tell()

    def close(self) -> None:
        Path(self._address).unlink(missing_ok=True)
        with self._socket, contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        os.close(self._meeting)
