"""A worker's folder in TMPDIR. What is wrong with it must not be blamed on a kernel."""

import errno
import os
import tempfile

from rocdl_build.errors import ConfigError
from rocdl_build.protocol import Failure

# With less than this free after a failed job, a lack of space is the likely cause.
_LEAST_FREE = 2**20
_NO_SPACE = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))


def make_folder() -> tuple[str, int]:
    """The folder, and a file in it for the worker's standard error."""
    try:
        if os.statvfs(tempfile.gettempdir()).f_flag & os.ST_NOEXEC:
            raise _unusable("is mounted noexec, and the linker is started from it")
        if "\n" in tempfile.gettempdir():
            raise _unusable("has a line break in its name, which the linker cannot be given")
        folder = os.path.abspath(tempfile.mkdtemp(prefix="rocdl-build-"))
        return folder, os.open(f"{folder}/stderr", os.O_RDWR | os.O_CREAT | os.O_APPEND)
    except OSError as error:
        raise refused(error) from None


def check_space(failure: Failure) -> None:
    """LLVM and the linker say little when a write fails, so the folder itself is asked."""
    errors = [item for item in failure.diagnostics if item.severity == "error"]
    if any(item.line for item in errors):
        return
    status = os.statvfs(tempfile.gettempdir())
    is_full = status.f_blocks > 0 and status.f_bavail * status.f_frsize < _LEAST_FREE
    has_no_inodes = status.f_files > 0 and status.f_favail < 4
    if is_full or has_no_inodes or any(words in str(item) for item in errors for words in _NO_SPACE):
        raise _unusable("is full")


def refused(error: OSError) -> ConfigError:
    return ConfigError(f"cannot use the temporary folder: {error.strerror}; set TMPDIR to another one")


def _unusable(cause: str) -> ConfigError:
    return ConfigError(f"the temporary folder {tempfile.gettempdir()} {cause}; set TMPDIR to another one")
