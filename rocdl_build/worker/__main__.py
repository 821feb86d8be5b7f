"""A nursery: loads MLIR once, and forks a worker for each request that comes over its socket."""

import gc
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

import msgspec

from rocdl_build.protocol import GROUP_FILE, Assignment
from rocdl_build.worker import bindings, toolkit
from rocdl_build.worker.lifeline import die_with_parent

# With Python's default of 700, each walk over a large module would set off several.
_OBJECTS_PER_COLLECTION = 50_000
_LONGEST_PATH = 4096
_LONGEST_ASSIGNMENT = 16 * _LONGEST_PATH
# Those of executors.process.WorkerProcess.
_DESCRIPTORS = 5


def main(own_lifeline: int) -> None:
    die_with_parent(own_lifeline)
    orders = socket.socket(fileno=0)
    assignment = msgspec.msgpack.decode(orders.recv(_LONGEST_ASSIGNMENT), type=Assignment)
    toolchain, is_eager = assignment.toolchain, assignment.is_eager
    gc.disable()  # imports make next to no garbage
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    bindings.load(toolchain.bindings)
    if not toolchain.chosen.bindings:
        bindings.spare_op_classes()
    from rocdl_build.worker import dispatch, serving  # they need the bindings

    server = serving.Server()
    if is_eager:
        dispatch.prepare_for_builds()
    gc.freeze()  # a collection in a fork would copy every page that has an object

    def work(requests: int, answers: int) -> None:
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        gc.enable()
        toolkit.lay_out(toolchain)
        if is_eager:
            toolkit.start_linker_ahead()
        # Nothing is known of what other bindings leave behind.
        server.serve(requests, answers, always_apart=bool(toolchain.chosen.bindings))

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        folder, descriptors, _, _ = socket.recv_fds(orders, _LONGEST_PATH, _DESCRIPTORS)
        if not folder:
            return
        if os.fork() == 0:
            os.close(own_lifeline)
            os.dup2(os.open(os.devnull, os.O_RDONLY), orders.detach())
            keep(os.fsdecode(folder), descriptors, work)
        for descriptor in descriptors:
            os.close(descriptor)


def keep(folder: str, descriptors: Sequence[int], work: Callable[[int, int], None]) -> NoReturn:
    """Becomes the worker's parent, which reports how it ended. The executor cannot wait for a process not its own."""
    requests, answers, errors, lifeline, ending = descriptors
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setsid()
    os.dup2(errors, 2)
    die_with_parent(lifeline)
    os.chdir(folder)
    Path(GROUP_FILE).write_text(str(os.getpgrp()))
    os.environ["TMPDIR"] = sys.path[0] = folder
    if (worker := os.fork()) == 0:
        work(requests, answers)
        os._exit(0)
    os.write(ending, str(os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])).encode())
    os.killpg(0, signal.SIGKILL)
    raise AssertionError


main(int(sys.argv[1]))
