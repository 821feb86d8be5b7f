"""Lets a job that runs kernels ask for other jobs, without leaving its process."""

from typing import TypeVar

from rocdl_build.digests import Blobs
from rocdl_build.protocol import Job, Reply, Result
from rocdl_build.worker.diagnostics import Log
from rocdl_build.worker.dispatch import job_module

R = TypeVar("R", bound=Result)


def run_here(job: Job[R], /) -> Reply[R]:
    log, blobs = Log(), Blobs()
    result: R = job_module(job).run(job, log, blobs)
    return Reply(result, blobs, tuple(log.items))
