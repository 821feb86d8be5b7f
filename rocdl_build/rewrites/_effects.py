"""Sorts ops by the lists in pipelines/data/effects.toml."""

import functools

from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

FUNCTIONS = ("gpu.func", "func.func", "llvm.func")


def listed(path: str) -> list[str]:
    """A list by its dotted key, such as "memory.views"."""
    table, _, key = path.rpartition(".")
    facts = shipped.table("data/effects")
    patterns: list[str] = (facts[table] if table else facts)[key]
    return patterns


@functools.cache
def _has(path: str, name: str) -> bool:
    return bool(ops.matching([name], listed(path)))


def is_in(op: Op, *paths: str) -> bool:
    return any(_has(path, op.name) for path in paths)


def callee(op: Op) -> str:
    """The name that a direct call has, and "" for any other op."""
    is_direct = is_in(op, "calls") and "callee" in op.attributes
    return ir.FlatSymbolRefAttr(op.attributes["callee"]).value if is_direct else ""


def calls_one_of(op: Op, path: str) -> bool:
    return _has(path, callee(op))


def is_opaque_call(op: Op) -> bool:
    """Whether it is a call that may do more than compute."""
    return is_in(op, "calls") and not _has("pure-callees", callee(op))


def with_callees(root: Op, holder: Op) -> list[Op]:
    """Every op at or below `root`, and in the functions of the module `holder` that those reach."""
    functions = {ops.symbol(op): op for op in ops.children(holder) if op.name in FUNCTIONS}
    found = ops.walk(root)
    for op in found:
        if (function := functions.pop(callee(op), None)) is not None:
            found += ops.walk(function)
    return found
