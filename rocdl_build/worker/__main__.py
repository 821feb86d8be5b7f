"""A worker process: reads jobs from one pipe and writes answers to another, until its executor closes."""

import gc
import os
import resource
import select
import signal
import sys
from collections.abc import Callable

import msgspec

from rocdl_build.protocol import AnyJob
from rocdl_build.spec.toolchain import Toolchain
from rocdl_build.worker import bindings, toolkit
from rocdl_build.worker.lifeline import die_with_parent

# A context never frees an attribute, and code objects are attributes.
JOBS_PER_CONTEXT = 100
# Python's default of 700 would spend much of a worker's start on looking for garbage among its imports.
_OBJECTS_PER_COLLECTION = 50_000
# Not 0, which is what a rewrite that ends its process would most likely give.
_ANSWERED = 77


def in_a_fork(answer: Callable[[AnyJob], None], job: AnyJob) -> None:
    """Whatever the job changes goes with the fork. If the fork dies, this process dies in the same way."""
    if (child := os.fork()) == 0:
        try:
            answer(job)
            os._exit(_ANSWERED)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    if status != _ANSWERED:
        os._exit(status)


def serve(lifeline: int, toolchain: Toolchain, is_eager: bool) -> None:
    die_with_parent(lifeline)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Whatever a pass or rewrite prints must not land between our messages.
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    toolkit.lay_out(toolchain)
    bindings.load(toolchain.bindings)
    if not toolchain.chosen.bindings:
        bindings.spare_op_classes()
    from rocdl_build.worker import dispatch  # needs the bindings

    def send(payload: bytes) -> None:
        answers.write(len(payload).to_bytes(8, "little") + payload)
        answers.flush()

    def answer(job: AnyJob) -> None:
        send(msgspec.msgpack.encode(dispatch.run_job(job, context)))

    context, uses = dispatch.new_context(), 0
    send(b"")
    for _ in dispatch.prepare_for_builds() if is_eager else ():
        if select.select([requests], [], [], 0)[0]:
            break
    while header := requests.read(8):
        job: AnyJob = msgspec.msgpack.decode(requests.read(int.from_bytes(header, "little")), type=AnyJob)
        dispatch.import_code_for(job)
        # Nothing is known of what other bindings leave behind.
        if job.apart or toolchain.chosen.bindings:
            in_a_fork(answer, job)
            continue
        answer(job)
        if (uses := uses + 1) % JOBS_PER_CONTEXT == 0:
            context = dispatch.new_context()
            gc.collect()  # cycles of a few Python objects can hold on to the old one


serve(int(sys.argv[1]), msgspec.json.decode(sys.argv[2], type=Toolchain), sys.argv[3] == "True")
