"""The job that spells out the passes behind each name, since a name can stand for a whole pipeline."""

from typing import Any

from rocdl_build.jobs import Job
from rocdl_build.worker.bindings import passmanager
from rocdl_build.worker.diagnostics import Log


def run(job: Job, log: Log) -> tuple[dict[str, Any], dict[str, bytes]]:
    expansions = []
    for text in job.params["passes"]:
        try:
            expansions.append([str(passmanager.PassManager.parse(f"any({text})"))[len("any(") : -1], ""])
        except ValueError as refusal:
            expansions.append(["", str(refusal)])
    return {"expansions": expansions}, {}
