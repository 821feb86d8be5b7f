"""Makes every token a stream that holds the token's work, and that lives for as long as the token can be used.

Each `gpu.wait async` owns one stream, which the other async ops hand on. Run again in a loop, it uses the same one.
"""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _flow as flow
from rocdl_build.rewrites import _runtime as runtime
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

# Its body can outlive the code around it.
_TASK = "async.execute"
# They keep no token for later.
_BORROWERS = ("gpu.*", "scf.*", "cf.*", "affine.*", "arith.select", "func.return")
_CALLS = ("func.call", "func.call_indirect")


class _Lifetime(msgspec.Struct, frozen=True):
    # The stream is made before this op, and destroyed before each of those.
    start: Op
    ends: Sequence[Op]


class TokenStreams(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("gpu.wait",)

    def apply(self, top: Op) -> None:
        waits = ops.find(top, "gpu.wait")
        # A callee could leave the token to a task.
        has_tasks = bool(ops.find(top, _TASK, "async.func"))
        borrowers = _BORROWERS if has_tasks else _BORROWERS + _CALLS
        # In lists, since an op's hash changes with its operands.
        lifetimes = [_lifetime(wait, borrowers) if ops.results(wait) else None for wait in waits]
        streams = [
            _open_stream(top, wait, lifetime) if ops.results(wait) else None
            for wait, lifetime in zip(waits, lifetimes, strict=True)
        ]
        for wait, stream in zip(waits, streams, strict=True):
            with b.before(wait):
                earlier = [runtime.cast(token, runtime.pointer()) for token in ops.operands(wait)]
                if stream is not None:
                    for other in earlier:
                        _order(top, other, stream)
                    b.replace(wait, runtime.cast(stream, runtime.token()))
                else:
                    for other in earlier:
                        runtime.call(top, "mgpuStreamSynchronize", other)
                    wait.erase()


def _open_stream(top: Op, wait: Op, lifetime: _Lifetime | None) -> Value:
    if lifetime is None:
        with b.before(wait):
            return b.value("llvm.mlir.zero", runtime.pointer())  # the default stream, which is always there
    with ir.InsertionPoint(lifetime.start), wait.location:
        stream = runtime.new_handle(top, "mgpuStreamCreate")
    for end in lifetime.ends:
        with ir.InsertionPoint(end), wait.location:
            runtime.call(top, "mgpuStreamDestroy", stream)
    return stream


def _order(top: Op, earlier: Value, later: Value) -> None:
    event = runtime.new_handle(top, "mgpuEventCreate")
    runtime.call(top, "mgpuEventRecord", event, earlier)
    runtime.call(top, "mgpuStreamWaitEvent", later, event)
    runtime.call(top, "mgpuEventDestroy", event)


def _lifetime(wait: Op, borrowers: Sequence[str]) -> _Lifetime | None:
    """The narrowest that holds every use. None if its end cannot be known."""
    users, scope = _users(ops.result(wait)), ops.enclosing(wait, _TASK, *flow.FUNCTIONS)
    names = {user.name for user in users}
    if "builtin.unrealized_conversion_cast" in names:
        return _Lifetime(wait, [])  # the code that takes the handle owns it
    if names != ops.matching(names, borrowers):
        return None
    if any(ops.enclosing(user, _TASK, *flow.FUNCTIONS) != scope for user in users):
        return None
    start = wait
    while True:
        if (end := _end_in_block(start, users)) is not None:
            return _Lifetime(start, [end])
        blocks = list(start.block.region.blocks)
        terminators = [_members(block)[-1] for block in blocks]
        if start.block != blocks[0]:
            start = terminators[0]
        exits = [op for op in terminators if not len(op.successors)]
        if set(exits).isdisjoint(users):
            return _Lifetime(start, exits)
        if ops.parent(start) == scope:
            # A caller from outside gets the stream for its own.
            return None if flow.calls_of(scope) else _Lifetime(start, [])
        start = ops.parent(start)


def _users(token: Value) -> set[Op]:
    """Of the token, and of all that can be the same stream."""
    tokens, users = [token], set()
    for each in tokens:
        for user in flow.users(each):
            users.add(user)
            if user.name != "gpu.wait":
                tokens += [other for other in flow.handed_on(each, user) if other not in tokens]
    return users


def _end_in_block(start: Op, users: set[Op]) -> Op | None:
    """The op after the last use, unless the token leaves the block of `start`."""
    members = _members(start.block)
    positions = {op: position for position, op in enumerate(members)}
    last = positions[start]
    for user in users:
        holder: Op | None = user
        while holder is not None and holder not in positions:
            holder = holder.parent
        if holder is None or holder == members[-1]:
            return None
        last = max(last, positions[holder])
    return members[last + 1]


def _members(block: ir.Block) -> list[Op]:
    return [op.operation for op in block.operations]
