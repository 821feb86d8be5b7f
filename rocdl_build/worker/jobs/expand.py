"""The job that spells out the passes behind each name, since a name can stand for a whole pipeline."""

import re

from rocdl_build.digests import Blobs
from rocdl_build.plan.pass_text import TOP
from rocdl_build.protocol import Expanded, ExpandJob, Expansion
from rocdl_build.worker.bindings import passmanager
from rocdl_build.worker.diagnostics import Log


def run(job: ExpandJob, log: Log, blobs: Blobs) -> Expanded:
    return Expanded(tuple(map(_expand, job.passes)))


def _expand(text: str) -> Expansion:
    try:
        printed = str(passmanager.PassManager.parse(f"any({text})"))
    except ValueError as refusal:
        return Expansion(refusal=str(refusal))
    return Expansion(passes=printed.removeprefix("any(").removesuffix(")"), anchor=_anchor(text))


def _anchor(text: str) -> str:
    """The bindings tell it only in their refusal."""
    try:
        passmanager.PassManager.parse(f"{TOP}({text})")
    except ValueError as refusal:
        if found := re.search(r"restricted to '([\w.]+)'", str(refusal)):
            return found[1]
    return ""
