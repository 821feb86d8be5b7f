"""Outlining copies a helper into the gpu module. If it has GPU-only ops, the host's copy becomes removable."""

from typing import Any

from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir


def rewrite(top: ops.Op, options: dict[str, Any]) -> None:
    copied = {ops.symbol(op) for module in ops.children(top, "gpu.module") for op in ops.children(module)}
    helpers = {ops.symbol(op): op for op in ops.children(top, "func.func") if ops.symbol(op) in copied}
    contents = {name: ops.walk(op) for name, op in helpers.items()}
    marked = {name for name, inner in contents.items() if ops.matching((op.name for op in inner), options["ops"])}
    callees = {name: {ops.attribute(op, "callee") for op in inner} for name, inner in contents.items()}
    while callers := {name for name in helpers if callees[name] & marked} - marked:
        marked |= callers
    for name in marked:
        helpers[name].attributes["sym_visibility"] = ir.StringAttr.get("private")
