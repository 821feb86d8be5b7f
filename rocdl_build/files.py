"""Reading users' files, and writing ours so that no reader sees half of one."""

import codecs
import os
import stat
from pathlib import Path

from rocdl_build.errors import ConfigError

PARTIAL_SUFFIX = ".partial"


def shown(path: Path | str) -> str:
    """A path as the user would type it here."""
    relative = os.path.relpath(path)
    return os.path.abspath(path) if relative.startswith("../..") else relative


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


def decode_text(data: bytes) -> str:
    """UTF-8, or UTF-16 with a BOM. A stray byte, such as Latin-1 in a comment, survives as a surrogate."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    else:
        text = data.decode("utf-8-sig", "surrogateescape")
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
