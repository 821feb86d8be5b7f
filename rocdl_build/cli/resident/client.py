"""Hands a build to the project's watch, if one is there and takes it."""

import _socket
import os
import sys

from rocdl_build.cli.resident import wire

PROJECT_FILE = "rocdl-build.toml"
_BROKEN_PIPE = 141


def hand_over(arguments: list[str]) -> int | None:
    """The build's exit status, or None if it must go on alone."""
    if sys.stdout is None or sys.stderr is None:
        return None
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        _connect(connection, guess_project_folder(arguments))
        wire.send(connection, (wire.settings(), _request(arguments)))
        return _relay(connection)
    except (OSError, EOFError, ValueError):
        return None
    finally:
        connection.close()


def guess_project_folder(arguments: list[str]) -> str:
    """A watch reads the arguments properly, and turns down a build of another project."""
    given = None
    for word, following in zip(arguments, [*arguments[1:], ""], strict=True):
        if word in ("-C", "--project"):
            given = following
        elif word.startswith(("-C", "--project=")):
            given = word.removeprefix("-C").removeprefix("--project").removeprefix("=")
    if given is not None:
        path = os.path.expanduser(given)
        return path if os.path.isdir(path) else os.path.dirname(path) or "."
    folder = os.getcwd()
    while folder != "/" and not os.path.isfile(f"{folder}/{PROJECT_FILE}"):
        folder = os.path.dirname(folder)
    return folder


def _connect(connection: _socket.socket, project_folder: str) -> None:
    meeting = wire.open_meeting_folder()
    try:
        connection.settimeout(wire.PATIENCE_SECONDS)
        connection.connect(wire.address(meeting, project_folder))
    finally:
        os.close(meeting)
    if not wire.is_same_user(connection):
        raise PermissionError


def _request(arguments: list[str]) -> dict[str, object]:
    """The fields of door.Request."""
    environment = dict(os.environ)
    if terminals := [descriptor for descriptor in (0, 1, 2) if os.isatty(descriptor)]:
        columns, lines = os.get_terminal_size(terminals[0])
        environment = {"COLUMNS": str(columns or 80), "LINES": str(lines or 25)} | environment
    umask = os.umask(0)
    os.umask(umask)
    return {
        "arguments": arguments,
        "folder": os.getcwd(),
        "environment": environment,
        "umask": umask,
        "encoding": sys.stderr.encoding,
        "is_terminal": sys.stderr.isatty(),
    }


def _relay(connection: _socket.socket) -> int:
    """Standard output comes only with the status, so that a watch which dies midway leaves none."""
    while True:
        errors, output, status = wire.receive(connection)
        try:
            for stream, text in ((sys.stderr, errors), (sys.stdout, output)):
                stream.buffer.write(text.encode(stream.encoding, "backslashreplace"))
                stream.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _BROKEN_PIPE
        if status is not None:
            return int(status)
