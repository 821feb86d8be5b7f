"""Stops at an op that the target cannot run, with a reason, before LLVM would abort on it."""

from typing import Any

from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Refusal


def rewrite(module: ops.Op, options: dict[str, Any]) -> None:
    everything = ops.walk(module)
    refused = ops.matching((op.name for op in everything), options["ops"])
    for op in everything:
        if op.name in refused:
            raise Refusal(op, f"{op.name} {options['because']}")
