"""Reading users' files, and writing ours so that no reader sees half of one."""

import os
import stat
from pathlib import Path

import webencodings

from rocdl_build.errors import ConfigError

PARTIAL_SUFFIX = ".partial"


def shown(path: Path | str) -> str:
    """A path as the user would type it here."""
    whole, here = os.path.abspath(path), f"{os.getcwd()}/"
    # A summary shows every code object, and relpath is slow.
    relative = whole.removeprefix(here) if whole.startswith(here) else os.path.relpath(path)
    return whole if relative.startswith("../..") else relative


def located(name: Path | str, folder: Path | None = None) -> Path:
    """The whole path that a name stands for in a folder, with `~` expanded.

    `..` leaves the folder that a symlink leads to, as it does for the kernel. Other symlinks keep their names.
    """
    whole = Path(folder or "", os.path.expanduser(name)).absolute()
    if ".." not in whole.parts and whole.root == "/":
        return whole
    path = Path("/")
    for part in whole.parts[1:]:
        path = Path(os.path.realpath(path)).parent if part == ".." else path / part
    return path


def read_limited(path: Path, limit: int) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ConfigError("not a regular file", shown(path))
        if status.st_size > limit:
            raise ConfigError(f"{status.st_size} bytes is over the limit of {limit // 2**20} MiB", shown(path))
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"cannot read the file: {error.strerror}", shown(path)) from None


def decode_text(data: bytes, file: str) -> str:
    """UTF-8, or what a BOM says. A stray byte, such as Latin-1 in a comment, survives as a surrogate."""
    try:
        text: str = webencodings.decode(data, "utf-8", errors="surrogateescape")[0]
    except UnicodeDecodeError as error:
        raise ConfigError(f"the file is damaged {error.encoding} text: {error.reason}", file) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int) -> str:
    return decode_text(read_limited(path, limit), shown(path))


def write_atomically(path: Path, data: bytes, partial: Path | None = None) -> None:
    partial = partial or path.with_name(f".{os.urandom(8).hex()}{PARTIAL_SUFFIX}")
    try:
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        os.replace(partial, path)
    except OSError as error:
        if os.path.lexists(partial):
            partial.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None
