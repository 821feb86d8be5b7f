"""Finds and runs a program that the user names, without a shell."""

import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import msgspec

from rocdl_build import limits
from rocdl_build.files import located

# What a program needs to start. Any other variable would be an input that no key has.
_INHERITED = ("HOME", "LD_LIBRARY_PATH", "PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "TMPDIR")
# Python trusts a .pyc file by the second of its source's mtime, so a quick edit could go unseen.
_FIXED = {"LC_ALL": "C", "PYTHONUTF8": "1", "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"}
_SHOWN_LINES = 40
_SHOWN_WIDTH = 400
NOT_EXECUTABLE = "is not executable; use `chmod +x`, or name its interpreter first"


class Finished(msgspec.Struct, frozen=True):
    output: bytes
    error_output: str
    # Empty if it succeeded. Otherwise it goes after the program's name: "exited with status 3".
    failure: str


def find_program(name: str, folder: Path) -> Path:
    """A name with a slash is a path from `folder`, where a doit task may yet write it. Raises LookupError."""
    if "/" in name:
        return located(name, folder)
    # Our own environment's programs count even if it is not activated.
    search = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    if found := shutil.which(name, path=search):
        return Path(found).absolute()
    hint = ""
    if os.path.isfile(folder / name):
        hint = f"; for the one in this folder write './{name}'"
    elif " " in name:
        hint = "; no shell splits it, so give each argument as an item of the list"
    raise LookupError(f"there is no program '{name}' on PATH{hint}")


def run_program(
    program: Path, arguments: Sequence[str], folder: Path, timeout: float, given: bytes = b"", spent: float = 0
) -> Finished:
    """`given` is its standard input, and `spent` is how much of the time limit has gone already."""
    # Files, unlike pipes, cannot block either side, nor be held open by something that the program leaves running.
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        source.write(given)
        source.seek(0)
        try:
            with _started([str(program), *arguments], folder, source, output, errors) as process:
                failure = _wait(process, timeout, spent, (output, errors))
        except OSError as error:
            return Finished(b"", "", f"could not start: {_why_not(program, error)}")
        except ValueError:
            return Finished(b"", "", "could not start: an argument holds a NUL character")
        output.seek(0)
        errors.seek(0)
        said = errors.read(limits.SOURCE_BYTES).decode("utf-8", "replace")
        return Finished(b"" if failure else output.read(), said, failure)


def as_notes(text: str) -> tuple[str, ...]:
    """What a program said, as a diagnostic's notes. Of a flood, only the start and the end."""
    lines = [line.rstrip()[:_SHOWN_WIDTH] for line in text.splitlines() if line.strip()]
    if len(lines) <= _SHOWN_LINES:
        return tuple(lines)
    half = _SHOWN_LINES // 2
    return (*lines[:half], f"({len(lines) - _SHOWN_LINES} more lines)", *lines[-half:])


@contextlib.contextmanager
def _started(
    command: Sequence[str], folder: Path, source: IO[bytes], output: IO[bytes], errors: IO[bytes]
) -> Iterator["subprocess.Popen[bytes]"]:
    """The program, and all that it starts, end with this block or with this process."""
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | _FIXED
    theirs, ours = os.pipe()
    try:
        with subprocess.Popen(
            command,
            stdin=source,
            stdout=output,
            stderr=errors,
            cwd=folder,
            env=environment,
            pass_fds=[theirs],
            start_new_session=True,
        ) as process:
            try:
                # The kernel now kills the group when our end of the pipe closes.
                fcntl.fcntl(theirs, fcntl.F_SETOWN, -process.pid)
                fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
                yield process
            finally:
                process.kill()
    finally:
        os.close(ours)
        os.close(theirs)


def _wait(process: "subprocess.Popen[bytes]", timeout: float, spent: float, written: Sequence[IO[bytes]]) -> str:
    deadline = time.monotonic() + timeout - spent
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.05)
        if any(os.fstat(file.fileno()).st_size > limits.PROGRAM_OUTPUT_BYTES for file in written):
            return f"wrote over the limit of {limits.PROGRAM_OUTPUT_BYTES // 2**20} MiB"
        if (status := process.returncode) is not None:
            break
        if time.monotonic() > deadline:
            return f"ran over the time limit of {timeout:g} s (build.timeout)"
    if status < 0:
        return f"crashed ({signal.strsignal(-status)})"
    return f"exited with status {status}" if status else ""


def _why_not(program: Path, error: OSError) -> str:
    if isinstance(error, PermissionError) and program.is_file():
        return f"it {NOT_EXECUTABLE}"
    if isinstance(error, FileNotFoundError) and program.is_file():
        return "the interpreter that it names is missing"
    return error.strerror or str(error)
