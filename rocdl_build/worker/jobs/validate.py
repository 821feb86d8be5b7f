"""The job that asks MLIR whether a pipeline's steps exist and can run where they are anchored."""

import fnmatch
import glob
import os

from rocdl_build.digests import Blobs
from rocdl_build.errors import unknown
from rocdl_build.plan.action import Action
from rocdl_build.protocol import Problem, ValidateJob, Verdict
from rocdl_build.spec import shipped
from rocdl_build.worker import ops, steps
from rocdl_build.worker.diagnostics import Log


def run(job: ValidateJob, log: Log, blobs: Blobs) -> Verdict:
    for position, action in enumerate(job.actions):
        problem = steps.load(action).check(log) or _check_needs(action)
        log.items.clear()
        os.ftruncate(2, 0)
        if problem:
            return Verdict({position: problem})
    return Verdict({})


def _check_needs(action: Action) -> Problem | None:
    """A misspelt op would otherwise just never be there."""
    for pattern in action.needs:
        if not _names_an_op(pattern):
            return Problem("needs", unknown("op", pattern, shipped.op_names()))
    return None


def _names_an_op(pattern: str) -> bool:
    if not glob.has_magic(pattern):
        return ops.is_registered(pattern)
    if fnmatch.filter(shipped.op_names(), pattern):
        return True
    # MLIR cannot list a dialect's ops. For one that only other bindings have, its name is all that can be checked.
    dialect = pattern.partition(".")[0]
    return dialect not in shipped.table("data/ops") and ops.is_dialect(dialect)
