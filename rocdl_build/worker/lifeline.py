"""A pipe by which an executor ends a process and all that it has started."""

import fcntl
import os
import signal
import sys


def die_with_parent(lifeline: int) -> None:
    """Has the kernel kill this process group when the pipe closes or is written to, even in the middle of LLVM."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    try:
        os.read(lifeline, 1)
    except BlockingIOError:
        return
    sys.exit()
