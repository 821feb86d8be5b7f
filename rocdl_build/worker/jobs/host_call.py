"""The job that runs host code, in a child process: whatever the code does, the job answers."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from rocdl_build.digests import Blobs
from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import HostCalled, HostCallJob
from rocdl_build.runtime import sim  # noqa: F401  # imported once for the worker, not once for each fork
from rocdl_build.worker import bindings
from rocdl_build.worker.diagnostics import Log
from rocdl_build.worker.host import child, reporting
from rocdl_build.worker.host.reporting import Folder

_MOST_NOTES = 20


def run(job: HostCallJob, log: Log, blobs: Blobs) -> HostCalled:
    with tempfile.TemporaryDirectory() as path:
        folder = Folder(Path(path))
        status = _in_a_new_process(job, folder) if job.settings.on == "gpu" else _in_a_fork(job, folder)
        called, warnings = folder.read_ending(), folder.read_warnings()
        output, errors = folder.output.read_bytes(), folder.errors.read_text("utf-8", "replace")
    notes = tuple(line[:300] for line in errors.splitlines() if line.strip())[:_MOST_NOTES]
    source = job.runnable.source
    if called is None:
        called = HostCalled(error=Diagnostic("error", _cause_of_death(job, status), source, notes=notes))
    elif notes:
        warnings.append(Diagnostic("warning", "the host code wrote to standard error", source, notes=notes))
    return msgspec.structs.replace(called, output=output, warnings=tuple(warnings))


def _in_a_fork(job: HostCallJob, folder: Folder) -> int:
    if (process := os.fork()) == 0:
        try:
            child.run(job, folder)
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])


def _in_a_new_process(job: HostCallJob, folder: Folder) -> int:
    """A test may have opened the GPU already, and the HIP runtime does not survive a fork."""
    command = [sys.executable, "-m", "rocdl_build.worker.host", bindings.package]
    return subprocess.run(command, input=msgspec.msgpack.encode(job), cwd=folder.path, check=False).returncode


def _cause_of_death(job: HostCallJob, status: int) -> str:
    name = job.function or "main"
    if status == -signal.SIGALRM and job.timeout:
        return f"'{name}' ran over the time limit of {job.timeout:g} s"
    if status == -signal.SIGXFSZ:
        return f"'{name}' printed over the limit of {reporting.OUTPUT_BYTES // 2**20} MiB"
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return f"the host code crashed while '{name}' ran ({how})"
