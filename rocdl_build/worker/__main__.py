"""A worker process: reads jobs from one pipe and writes replies to another, until its build ends."""

import fcntl
import importlib
import os
import resource
import signal
import sys
import time
from typing import Any

import msgspec

from rocdl_build.errors import Diagnostic
from rocdl_build.jobs import Job, Reply
from rocdl_build.spec.toolchain import Toolchain
from rocdl_build.worker import bindings, toolkit

# A context never frees an attribute, and code objects are attributes.
JOBS_PER_CONTEXT = 100


def die_with_parent(lifeline: int) -> None:
    """Has the kernel kill this process group when the pipe closes, even in the middle of LLVM."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    try:
        os.read(lifeline, 1)
    except BlockingIOError:
        return
    sys.exit()


def new_context() -> Any:
    context = bindings.ir.Context()
    context.enable_multithreading(False)
    context.emit_error_diagnostics = True
    return context


def run_job(job: Job, context: Any) -> Reply:
    from rocdl_build.worker.diagnostics import Failed, Log, Refusal

    ir, log, started = bindings.ir, Log(), time.perf_counter()
    facts: dict[str, Any] = {}
    blobs: dict[str, bytes] = {}
    os.ftruncate(2, 0)
    handler = context.attach_diagnostic_handler(log.handle)
    try:
        with context, ir.Location.unknown():
            facts, blobs = importlib.import_module(f"{__package__}.{job.kind}").run(job, log)
    except Refusal as refusal:
        log.add(refusal.diagnostic)
    except Exception as error:
        log.drain_llvm_output()
        if not (log.failed and isinstance(error, Failed | ir.MLIRError)):
            log.add(Diagnostic("error", f"{type(error).__name__}: {error}"))
    finally:
        handler.detach()
    log.drain_llvm_output()
    return Reply(facts, {} if log.failed else blobs, tuple(log.items), time.perf_counter() - started)


def serve(lifeline: int, toolchain: Toolchain) -> None:
    die_with_parent(lifeline)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Whatever a pass or rewrite prints must not land between our messages.
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    toolkit.lay_out(toolchain)
    bindings.load(toolchain.bindings)
    context, uses = new_context(), 0
    replies.write(bytes(8))
    replies.flush()
    while header := requests.read(8):
        job = msgspec.msgpack.decode(requests.read(int.from_bytes(header, "little")), type=Job)
        # Resources and named structs stay in a context, where they would clash with a later job's.
        isolated = job.params.get("isolated", False)
        if (uses := uses + 1) % JOBS_PER_CONTEXT == 0:
            context = new_context()
        payload = msgspec.msgpack.encode(run_job(job, new_context() if isolated else context))
        replies.write(len(payload).to_bytes(8, "little") + payload)
        replies.flush()


if __name__ == "__main__":
    serve(int(sys.argv[1]), msgspec.json.decode(sys.argv[2], type=Toolchain))
