"""A source from standard input. A build reads files, so it becomes one, and messages call that `<stdin>`."""

import contextlib
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from rocdl_build import limits
from rocdl_build.errors import ConfigError, Diagnostic

NAME = "<stdin>"
_FOLDER_PREFIX = "rocdl-build-stdin-"
_FILE = "stdin.mlir"


def read() -> bytes:
    if sys.stdin is None:
        raise ConfigError("standard input is closed")
    data = sys.stdin.buffer.read(limits.SOURCE_BYTES + 1)
    if len(data) > limits.SOURCE_BYTES:
        raise ConfigError(f"the input is over the limit of {limits.SOURCE_BYTES // 2**20} MiB", NAME)
    return data


@contextlib.contextmanager
def as_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=_FOLDER_PREFIX) as folder:
        path = Path(folder, _FILE)
        path.write_bytes(read())
        yield path


def renamed(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    return tuple(
        msgspec.structs.replace(item, file=NAME) if _is_ours(Path(item.file)) else item for item in diagnostics
    )


def _is_ours(path: Path) -> bool:
    return path.name == _FILE and path.parent.name.startswith(_FOLDER_PREFIX)
