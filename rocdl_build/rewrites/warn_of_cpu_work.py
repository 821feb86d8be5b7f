"""Warns of the work on memory that is left to the host once all launches are made."""

from __future__ import annotations

from rocdl_build.rewrites import _divergence, _effects, _host
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op
from rocdl_build.worker.warning import warn

_SERIAL = "this loop runs serially on the CPU; if its iterations are independent, make it an scf.parallel"


class WarnOfCpuWork(Rewrite, frozen=True):
    keeps_ops = True

    def apply(self, top: Op) -> None:
        functions = _host.functions(top)
        for function in functions:
            _visit(function, top)
        if functions and not any(_host.is_placed(op) or ops.is_kernel(op) for op in ops.walk(top)):
            warn(
                functions[0], "nothing here becomes a kernel: only parallel loops do, and ops that compute or rearrange"
            )


def _visit(holder: Op, top: Op) -> None:
    for block in (block for region in ops.regions(holder) for block in region):
        members = [op.operation for op in block.operations]
        if block in _divergence.reachable(block.successors) and _is_cpu_work(members, top):
            warn(members[-1], _SERIAL)
            continue
        # An scf.parallel that is still here has had its warning.
        for op in (each for each in members if not _host.is_placed(each) and each.name != "scf.parallel"):
            if op.name in _host.SERIAL_LOOPS and _is_cpu_work([op], top):
                warn(op, _SERIAL)
            elif op.name.startswith("vector.") and _effects.is_in(op, "memory.writes"):
                warn(op, "this vector is made on the CPU; put the work in an scf.forall, or leave it as a linalg op")
            else:
                _visit(op, top)


def _is_cpu_work(some: list[Op], top: Op) -> bool:
    """A loop around launches is the host's proper job."""
    members = [each for op in some for each in _effects.with_callees(op, top)]
    if any(_host.is_placed(op) or op.name == "scf.parallel" for op in members):
        return False
    return any(_effects.is_in(op, "memory.reads", "memory.writes") for op in members)
