"""Lets a rewrite warn. MLIR's bindings can only emit errors."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from rocdl_build.worker.diagnostics import Log, at_op
from rocdl_build.worker.ops import Op

_LOG: ContextVar[Log] = ContextVar("log")


def warn(op: Op, message: str) -> None:
    _LOG.get().add(at_op(op, "warning", message))


def current_log() -> Log:
    return _LOG.get()


@contextlib.contextmanager
def sent_to(log: Log) -> Iterator[None]:
    token = _LOG.set(log)
    try:
        yield
    finally:
        _LOG.reset(token)
