"""How the child tells the job what happened: through files, which outlast a crash."""

import contextlib
import ctypes
import io
import os
import resource
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import msgspec

from rocdl_build.errors import Bug, ConfigError, Diagnostic, KernelFault
from rocdl_build.protocol import HostCalled

OUTPUT_BYTES = 256 * 2**20
_UNBUFFERED = 2  # C's _IONBF


class Fault(Exception):
    """The host code did something wrong, at no known line."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.output, self.errors, self.warnings = path / "output", path / "errors", path / "warnings"
        self.ending, self.bug = path / "ending", path / "bug"
        for file in (self.output, self.errors, self.warnings):
            file.touch()

    def read_ending(self) -> HostCalled | None:
        """None if the child died. A bug of ours in the child is raised here."""
        if self.bug.exists():
            bug = msgspec.json.decode(self.bug.read_bytes(), type=Bug)
            raise RuntimeError(bug.summary) from RuntimeError(bug.trace)
        return msgspec.msgpack.decode(self.ending.read_bytes(), type=HostCalled) if self.ending.exists() else None

    def read_warnings(self) -> list[Diagnostic]:
        return msgspec.json.Decoder(Diagnostic).decode_lines(self.warnings.read_bytes())


class Reporter:
    """The child's side. It takes over the process's standard output and error."""

    def __init__(self, folder: Folder, source: str) -> None:
        self._folder, self._source = folder, source
        self._warned: set[Diagnostic] = set()
        self._file_size_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        os.dup2(os.open(folder.output, os.O_WRONLY | os.O_APPEND), 1)
        os.dup2(os.open(folder.errors, os.O_RDWR | os.O_APPEND), 2)
        # With no buffers, what C and Python print stays in order, and a crash loses none of it.
        libc = ctypes.CDLL(None)
        libc.setvbuf(ctypes.c_void_p.in_dll(libc, "stdout"), None, _UNBUFFERED, 0)
        sys.stdout, sys.stderr = _unbuffered(1), _unbuffered(2)

    def set_limits(self, seconds: float | None) -> None:
        """The kernel enforces them, since compiled code never returns to Python to be stopped."""
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, seconds or 0)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        soft, hard = self._file_size_limits
        if soft == resource.RLIM_INFINITY or soft > OUTPUT_BYTES:
            resource.setrlimit(resource.RLIMIT_FSIZE, (OUTPUT_BYTES, hard))

    def warn(self, warning: Diagnostic) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            with self._folder.warnings.open("ab") as file:
                file.write(msgspec.json.encode(warning) + b"\n")

    def end(self, called: HostCalled) -> NoReturn:
        signal.setitimer(signal.ITIMER_REAL, 0)
        resource.setrlimit(resource.RLIMIT_FSIZE, self._file_size_limits)
        # A full disk must not leave half an ending.
        partial = self._folder.ending.with_suffix(".partial")
        partial.write_bytes(msgspec.msgpack.encode(called))
        partial.rename(self._folder.ending)
        os._exit(0)

    @contextlib.contextmanager
    def ending_on_error(self) -> Iterator[None]:
        """An exception cannot pass through compiled code, so it ends the process where it is raised."""
        try:
            yield
        except Fault as fault:
            self.end(HostCalled(error=Diagnostic("error", str(fault), self._source)))
        except KernelFault as fault:
            self.end(HostCalled(error=fault.diagnostic))
        except ConfigError as error:
            self.end(HostCalled(error=error.diagnostic, lacks_device=True))
        except Exception as error:
            self._folder.bug.write_bytes(msgspec.json.encode(Bug.of(error)))
            os._exit(1)


def _unbuffered(descriptor: int) -> io.TextIOWrapper:
    file = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(file, "utf-8", "surrogateescape", write_through=True)
