"""How a build and a watch find and talk to each other. It imports only what Python has loaded or built in."""

import _socket
import marshal
import os
import sys

from rocdl_build.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A watch that is at work says so this often, and a build that hears nothing for long enough goes on alone.
PULSE_SECONDS = 0.25
PATIENCE_SECONDS = 2.0
# The variables that reach workers, programs and caches. Those of the terminal are taken over for each build.
_VARIABLES = ("HOME", "LD_LIBRARY_PATH", "PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "TMPDIR")
_PREFIXES = ("ROCDL_BUILD_CACHE", "ROCDL_BUILD_REMOTE", "XDG_CACHE_HOME", "AWS_", "FSSPEC_")
# Every Python reads it.
_MARSHAL_VERSION = 2


def settings() -> dict[str, object]:
    """What must be the same in both processes, by what a message calls it."""
    return {
        "the version of rocdl-build": (__version__, os.path.realpath(__file__)),
        "the Python environment": (sys.version, sys.prefix, sys.getfilesystemencoding()),
        "the group": (os.getegid(), sorted(os.getgroups())),
        "the mount namespace": os.readlink("/proc/self/ns/mnt"),
        **{name: value for name, value in os.environ.items() if name in _VARIABLES or name.startswith(_PREFIXES)},
    }


def meeting_folder() -> str:
    return f"{os.environ.get('TMPDIR') or '/tmp'}/rocdl-build-watch-{os.geteuid()}"


def open_meeting_folder() -> int:
    """Raises OSError unless it is this user's alone."""
    folder = os.open(meeting_folder(), os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    status = os.fstat(folder)
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        os.close(folder)
        raise PermissionError(0, "this folder must be yours alone, with mode 700", meeting_folder())
    return folder


def address(meeting: int, project_folder: str) -> str:
    """By way of the open folder, since a socket's path must be short."""
    status = os.stat(project_folder)
    return f"/proc/self/fd/{meeting}/{status.st_dev}-{status.st_ino}"


def is_same_user(connection: _socket.socket) -> bool:
    credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    return int.from_bytes(credentials[4:8], sys.byteorder) == os.geteuid()


def send(connection: _socket.socket, message: "Any") -> None:
    data = marshal.dumps(message, _MARSHAL_VERSION)
    connection.sendall(len(data).to_bytes(4, "little") + data)


def receive(connection: _socket.socket) -> "Any":
    """Raises OSError, EOFError or ValueError."""
    return marshal.loads(_read(connection, int.from_bytes(_read(connection, 4), "little")))


def _read(connection: _socket.socket, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (chunk := connection.recv(min(size - len(data), 2**20))):
            raise EOFError
        data += chunk
    return data
