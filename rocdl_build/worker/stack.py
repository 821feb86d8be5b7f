"""Finds what to blame if LLVM says that a kernel's stack has no bound."""

from collections.abc import Mapping, Sequence

from rocdl_build.protocol import StackCause
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import place_of_op
from rocdl_build.worker.ops import Op

_IN_LOOP = "this alloca in a loop or a branch"


def stack_causes(module: Op, everything: Sequence[Op]) -> dict[str, StackCause]:
    suspects: dict[str, list[Op]] = {}
    for op in everything:
        if op.name in ("llvm.alloca", "llvm.call") and (function := ops.parent(op)).name == "llvm.func":
            suspects.setdefault(ops.symbol(function), []).append(op)
    causes = {}
    for kernel in map(ops.symbol, filter(ops.is_kernel, ops.children(module))):
        if found := _reachable_causes(kernel, suspects):
            # LLVM often does away with an alloca of a fixed size, so one of those is blamed last.
            causes[kernel] = min(found, key=lambda cause: cause.what == _IN_LOOP)
    return causes


def _reachable_causes(kernel: str, suspects: Mapping[str, Sequence[Op]]) -> list[StackCause]:
    found, seen = [], {kernel}
    # The chain of calls that is being followed, each function with the ops that it has left.
    chain = {kernel: iter(suspects.get(kernel, ()))}
    while chain:
        op = next(chain[next(reversed(chain))], None)
        if op is None:
            chain.popitem()
            continue
        callee = ops.attribute(op, "callee")
        what = "this recursive call" if callee in chain else _own_cause(op)
        if what:
            found.append(StackCause(what, place_of_op(op)))
        elif callee is not None and callee not in seen:
            seen.add(callee)
            chain[callee] = iter(suspects.get(callee, ()))
    return found


def _own_cause(op: Op) -> str | None:
    if op.name == "llvm.call":
        return None if "callee" in op.attributes else "this indirect call"
    if not _is_constant(ops.operands(op)[0]):
        return "this alloca of a dynamic size"
    return None if op.block == ops.body(ops.parent(op)) else _IN_LOOP


def _is_constant(value: ops.Value) -> bool:
    return not isinstance(value.owner, ir.Block) and value.owner.operation.name == "llvm.mlir.constant"
