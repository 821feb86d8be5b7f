"""A worker's loop: reads jobs from one pipe and writes answers to another, until its executor closes."""

import gc
import mmap
import os
import signal
from collections.abc import Callable

import msgspec

from rocdl_build.protocol import AnyJob
from rocdl_build.worker import dispatch
from rocdl_build.worker.forks import forks_end_here

# A context never frees an attribute, and code objects are attributes.
JOBS_PER_CONTEXT = 100


class Server:
    """It is made in the nursery, so that each worker is born with a context."""

    def __init__(self) -> None:
        self._context = dispatch.new_context()
        self._jobs: msgspec.msgpack.Decoder[AnyJob] = msgspec.msgpack.Decoder(AnyJob)

    def serve(self, requests_pipe: int, answers_pipe: int, always_apart: bool) -> None:
        requests, answers = os.fdopen(requests_pipe, "rb"), os.fdopen(answers_pipe, "wb")

        def send(payload: bytes) -> None:
            answers.write(len(payload).to_bytes(8, "little") + payload)
            answers.flush()

        def answer(job: AnyJob) -> None:
            with forks_end_here():
                reply = dispatch.run_job(job, self._context)
            send(msgspec.msgpack.encode(reply))

        send(b"")
        uses = 0
        while header := requests.read(8):
            job = self._jobs.decode(requests.read(int.from_bytes(header, "little")))
            if job.apart or always_apart:
                dispatch.import_code_for(job)
                _in_a_fork(answer, job)
                continue
            answer(job)
            if (uses := uses + 1) % JOBS_PER_CONTEXT == 0:
                self._context = dispatch.new_context()
                gc.collect()  # cycles of a few Python objects can hold on to the old one


def _in_a_fork(answer: Callable[[AnyJob], None], job: AnyJob) -> None:
    """Whatever the job changes goes with the fork. If the fork dies, this process dies in the same way."""
    # Its exit status cannot say so, since a rewrite can end the process with any.
    with mmap.mmap(-1, 1) as has_answered:
        if (child := os.fork()) == 0:
            try:
                answer(job)
                has_answered[0] = True
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if has_answered[0]:
            return
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status)
