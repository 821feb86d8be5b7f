"""Keeps a process that the user's code has forked from going on with our work."""

import contextlib
import os
from collections.abc import Iterator


@contextlib.contextmanager
def forks_end_here() -> Iterator[None]:
    """Otherwise a job would be answered twice, and the next job would take the second answer for its own."""
    own = os.getpid()
    status = 1
    try:
        yield
        status = 0
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        raise
    finally:
        if os.getpid() != own:
            os._exit(status)
