"""Keeps what a step of the user's prints, as a remark."""

import contextlib
import ctypes
import os
import tempfile
from collections.abc import Iterator

from rocdl_build import limits
from rocdl_build.errors import Diagnostic
from rocdl_build.worker.diagnostics import Log, is_llvm_message


def printed(step: str, text: str) -> Diagnostic:
    if len(text) > limits.PRINTED_BYTES:
        text = f"{text[: limits.PRINTED_BYTES]}\n(cut at {limits.PRINTED_BYTES // 2**20} MiB)"
    return Diagnostic("remark", f"step '{step}' printed:", output=text.rstrip())


@contextlib.contextmanager
def kept(step: str, log: Log) -> Iterator[None]:
    """File descriptor 2 is only read, since the executor looks there for the cause of a crash."""
    usual, start = os.dup(1), os.fstat(2).st_size
    with (
        tempfile.TemporaryFile("a+", buffering=1, encoding="utf-8", errors="replace") as file,
        contextlib.redirect_stdout(file),
        contextlib.redirect_stderr(file),
    ):
        os.dup2(file.fileno(), 1)
        try:
            yield
        finally:
            file.flush()
            ctypes.CDLL(None).fflush(None)
            errors = [line for line in _read(2, start).splitlines(keepends=True) if not is_llvm_message(line)]
            if (text := _read(1, 0) + "".join(errors)).strip():
                log.add(printed(step, text))
            os.dup2(usual, 1)
            os.close(usual)


def _read(descriptor: int, start: int) -> str:
    return os.pread(descriptor, limits.PRINTED_BYTES + 1, start).decode("utf-8", "replace")
