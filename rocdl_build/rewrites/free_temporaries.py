"""Frees each buffer of the host that nothing else does, after its last use."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _accesses, _divergence, _flow, _host
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites.handed_over_buffers import MANUAL
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op
from rocdl_build.worker.warning import warn

_NEVER_FREED = (
    "this buffer is never freed: one that a loop or a branch hands on is followed only in a function "
    "with no loop of cf branches, no gpu, async or llvm op, and no memref result"
)


class FreeTemporaries(Rewrite, frozen=True):
    # The passes for a function in which a loop or a branch hands a new buffer on. They take only some functions.
    carried: tuple[str, ...]

    def triggers(self) -> Sequence[str]:
        return ("memref.alloc",)

    def apply(self, top: Op) -> None:
        allocations = [op for op in _host.find(top, "memref.alloc") if MANUAL not in op.attributes]
        for function in _host.functions(top):
            own = [op for op in allocations if ops.is_inside(op, function) and not _is_a_result(op)]
            last_users = list(map(_last_user, own))
            if not all(last_users) and _suits_the_passes(function):
                ops.run_passes(f"{function.name}({','.join(self.carried)})", function)
                allocations = [op for op in _host.find(top, "memref.alloc") if MANUAL not in op.attributes]
                continue
            for op, last in zip(own, last_users, strict=True):
                if last is None:
                    warn(op, _NEVER_FREED)
                    continue
                with b.after(last), op.location:
                    b.create("memref.dealloc", [], ops.results(op))


def _is_a_result(allocation: Op) -> bool:
    return any(_flow.is_return(user) for alias in _flow.aliases(ops.result(allocation)) for user in _flow.users(alias))


def _last_user(allocation: Op) -> Op | None:
    """Among its neighbours. None if the buffer can outlive their block."""
    neighbours = [op.operation for op in allocation.block.operations]
    function, last = ops.enclosing(allocation, "func.func"), neighbours.index(allocation)
    for alias in _flow.aliases(ops.result(allocation)):
        for user in _flow.users(alias):
            if not ops.is_inside(user, function):
                continue  # the call that leads there is a user too
            while user not in neighbours and user != function and not user.name.startswith("async."):
                user = ops.parent(user)
            if user not in neighbours[:-1] or user.name.startswith("async."):
                return None
            last = max(last, neighbours.index(user))
    return neighbours[last]


def _suits_the_passes(function: Op) -> bool:
    """They stop at a loop of blocks or an op of unknown effect, free what a call gives, and copy an old result."""
    members = ops.walk(function)
    has_loop = any(block in _divergence.reachable(block.successors) for block in ops.regions(function)[0])
    calls = [op for op in members if op.name in _flow.CALLS and _accesses.memrefs(ops.results(op))]
    returned = [each for end in ops.children(function, "func.return") for each in _accesses.memrefs(ops.operands(end))]
    results = [b.producer(list(_flow.view_chain(each))[-1]) for each in returned]
    return (
        not has_loop
        and not calls
        and not ops.matching((op.name for op in members), ("gpu.*", "async.*", "llvm.*"))
        and all(op is not None and op.name == "memref.alloc" and MANUAL not in op.attributes for op in results)
    )
