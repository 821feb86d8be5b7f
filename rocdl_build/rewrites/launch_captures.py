"""Keeps from a gpu.launch what only one side can use: on-chip buffers move in, and unranked memrefs stay out."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _flow as flow
from rocdl_build.rewrites import _host
from rocdl_build.rewrites._launch import memory_space
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value

_SOURCES = ("memref.alloc", "memref.alloca", "memref.get_global")


class LaunchCaptures(Rewrite, frozen=True):
    # The memory spaces in which nothing outlives a launch.
    on_chip: tuple[str, ...]

    def triggers(self) -> Sequence[str]:
        return ("gpu.launch",)

    def apply(self, top: Op) -> None:
        for launch in ops.find(top, "gpu.launch"):
            _require_host(launch)
            captured = _host.captured(launch)
            if unranked := [value for value in captured if isinstance(value.type, ir.UnrankedMemRefType)]:
                for value in unranked:
                    _rank_on_host(value, launch)
                captured = _host.captured(launch)
            on_chip = [value for value in captured if memory_space(value.type) in self.on_chip]
            for source in dict.fromkeys(b.producer(list(flow.view_chain(value))[-1]) for value in on_chip):
                if source is not None and source.name in _SOURCES:
                    _move_in(source, launch)


def _require_host(launch: Op) -> None:
    """Outlining would stumble over it, before the other host ops in kernels are refused."""
    if ops.enclosing(ops.parent(launch), "gpu.launch", "gpu.module", "builtin.module").name != "builtin.module":
        raise Refusal(launch, "gpu.launch works only on the host, and this is in a kernel; use a loop, or two launches")


def _is_from_outside(value: Value, launch: Op) -> bool:
    owner = value.owner
    return not ops.is_inside((owner.owner if isinstance(owner, ir.Block) else owner).operation, launch)


def _rank_on_host(unranked: Value, launch: Op) -> None:
    """Its descriptor is on the host's stack, so that is where to read it."""
    for user in flow.users(unranked):
        if user.name not in ("memref.cast", "memref.rank", "memref.dim") or not ops.is_inside(user, launch):
            continue
        if user.name == "memref.dim" and not _is_from_outside(axis := ops.operands(user)[1], launch):
            if (number := b.constant_of(axis)) is None:
                continue
            with b.before(launch):
                user.operands[1] = b.constant(number, b.index())
        user.move_before(launch)


def _move_in(source: Op, launch: Op) -> None:
    """With its views, unless anything else uses them."""
    moved, deallocs = [source], []
    for op in moved:
        for user in dict.fromkeys(user for result in ops.results(op) for user in flow.users(result)):
            if ops.is_inside(user, launch) and user != launch:
                continue
            if user.name == "memref.dealloc":
                deallocs.append(user)
            elif ops.results(user) and len(list(flow.view_chain(ops.results(user)[0]))) > 1:
                moved.append(user)
            else:
                return
    first = ops.children(launch)[0]
    for op in moved:
        op.move_before(first)
        _copy_constants(op)
    for dealloc in deallocs:
        dealloc.erase()


def _copy_constants(op: Op) -> None:
    """Else they would become arguments, and a size would be dynamic."""
    for position, operand in enumerate(ops.operands(op)):
        if (number := b.constant_of(operand)) is not None:
            with b.before(op):
                op.operands[position] = b.constant(number, operand.type)
