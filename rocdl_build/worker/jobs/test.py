"""The job that runs one test, in a folder that holds only the test's own files."""

import functools
import importlib
import os
import tempfile
from pathlib import Path

import msgspec

from rocdl_build.digests import Blobs
from rocdl_build.errors import Diagnostic
from rocdl_build.places import with_library_names
from rocdl_build.protocol import NORMALISED, SOURCE, Place, Runnable, Tested, TestJob
from rocdl_build.worker.copies import lay_out
from rocdl_build.worker.diagnostics import Log
from rocdl_build.worker.testing.check_function import run_check
from rocdl_build.worker.testing.check_lines import run_and_match
from rocdl_build.worker.testing.watch import watch

# A worker imports this file before it forks, so these are loaded once and not by each test.
for _module in ("rocdl_build.runtime.sim", "rocdl_build.worker.jobs.export", "numpy.random", "numpy.testing"):
    importlib.import_module(_module)


def run(job: TestJob, log: Log, blobs: Blobs) -> Tested:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        root = lay_out(Path(scratch).resolve(), job.files)
        findings = watch(functools.partial(_test, job, root), job, root)
    for item in findings:
        log.add(item if item.severity == "error" else _in_normalised_text(item, job.runnable))
    log.stop_on_error()
    return Tested()


def _test(job: TestJob, root: Path) -> list[Diagnostic]:
    os.environ.update(job.settings.environment)
    os.chdir(root)
    return run_check(job, job.check, root) if job.check else run_and_match(job)


def _in_normalised_text(warning: Diagnostic, runnable: Runnable) -> Diagnostic:
    """A cached result outlives the source's line numbers."""
    for line, (file, *place) in msgspec.json.decode(runnable.places, type=dict[int, Place]).items():
        name = runnable.source if file == SOURCE else with_library_names(file, runnable.libraries)
        if [name, *place] == [warning.file, warning.line, warning.column]:
            return msgspec.structs.replace(warning, file=NORMALISED, line=line)
    return warning
