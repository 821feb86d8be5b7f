"""Tells the transform schedules in a source from its program."""

from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op

# On a module that may hold named sequences.
MARK = "transform.with_named_sequence"


def is_schedule(op: Op) -> bool:
    """Whether it is a transform op, or a module of nothing else."""
    if op.name != "builtin.module":
        return bool(op.name.startswith("transform."))
    members = ops.children(op)
    return all(map(is_schedule, members)) if members else MARK in op.attributes


def parts(module: Op) -> list[Op]:
    """The outermost ops below it that are no part of the program, in file order."""
    found = []
    for member in ops.children(module):
        if is_schedule(member):
            found.append(member)
        elif member.name in ("builtin.module", "gpu.module"):
            found += parts(member)
    return found
