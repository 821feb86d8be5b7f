"""Frees each buffer of the host that nothing else does, after its last use."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _accesses, _divergence, _flow, _host
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites.handed_over_buffers import MANUAL
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value
from rocdl_build.worker.warning import warn

_NEVER_FREED = (
    "this buffer is never freed: one that a loop or a branch hands on is followed only in a function "
    "with only simple cf branches, no gpu, async or llvm op, and no memref result"
)


class FreeTemporaries(Rewrite, frozen=True):
    # The passes for a function in which a loop or a branch hands a new buffer on. They take only some functions.
    carried: tuple[str, ...]

    def triggers(self) -> Sequence[str]:
        return ("memref.alloc",)

    def apply(self, top: Op) -> None:
        makers = _host.find(top, "memref.alloc", "func.call")
        buffers = [(ops.enclosing(op, "func.func"), each) for op in makers for each in _new_buffers(op)]
        for function in _host.functions(top):
            own = [buffer for holder, buffer in buffers if holder == function and not _is_a_result(buffer, function)]
            last_users = [_last_user(buffer, function) for buffer in own]
            if not all(last_users) and _suits_the_passes(function):
                ops.run_passes(f"{function.name}({','.join(self.carried)})", function)
                continue
            for buffer, last in zip(own, last_users, strict=True):
                if last is None:
                    warn(_maker(buffer), _NEVER_FREED)
                    continue
                with b.after(last), buffer.location:
                    b.create("memref.dealloc", [], [buffer])


def _maker(buffer: Value) -> Op:
    op = b.producer(buffer)
    assert op is not None
    return op


def _new_buffers(op: Op) -> list[Value]:
    """Those of its results that it allocates, itself or in the function that it calls, and that are ours to free."""
    if op.name == "memref.alloc":
        return [] if MANUAL in op.attributes else ops.results(op)
    callee = _flow.callee_of(op)
    ends = ops.children(callee, "func.return") if callee is not None else []
    return [each for place, each in enumerate(ops.results(op)) if ends and all(_is_new(end, place) for end in ends)]


def _is_new(end: Op, place: int) -> bool:
    bases = [list(_flow.view_chain(each))[-1] for each in ops.operands(end)]
    op = b.producer(bases[place])
    return (
        op is not None and op.name == "memref.alloc" and MANUAL not in op.attributes and bases.count(bases[place]) == 1
    )


def _is_a_result(buffer: Value, function: Op) -> bool:
    users = [user for alias in _flow.aliases(buffer) for user in _flow.users(alias)]
    return any(_flow.is_return(user) and ops.parent(user) == function for user in users)


def _last_user(buffer: Value, function: Op) -> Op | None:
    """Among its maker's neighbours. None if the buffer can outlive their block."""
    last = _maker(buffer)
    for alias in _flow.aliases(buffer):
        for user in _flow.users(alias):
            if not ops.is_inside(user, function):
                continue  # the call that leads there is a user too
            while user.block != last.block and user != function and not user.name.startswith("async."):
                user = ops.parent(user)
            if user == function or user.has_trait(ir.IsTerminatorTrait) or user.name.startswith("async."):
                return None
            if last.is_before_in_block(user):
                last = user
    return last


def _lends_a_buffer(block: ir.Block) -> bool:
    """Whether another block uses one of its buffers. For any but a function's first, that can abort the passes."""
    own = [*block.arguments, *(each for op in block.operations for each in ops.results(op.operation))]
    return any(user.block != block for buffer in _accesses.memrefs(own) for user in _flow.users(buffer))


def _suits_the_passes(function: Op) -> bool:
    """They stop at a loop of blocks or an op of unknown effect, free what a call gives, and copy an old result."""
    members = ops.walk(function)
    has_loop = any(block in _divergence.reachable(block.successors) for block in ops.regions(function)[0])
    calls = [op for op in members if op.name in _flow.CALLS and _accesses.memrefs(ops.results(op))]
    ends = ops.children(function, "func.return")
    results = [
        (end, place) for end in ends for place, each in enumerate(ops.operands(end)) if _accesses.memrefs([each])
    ]
    return (
        not has_loop
        and not any(map(_lends_a_buffer, list(ops.regions(function)[0])[1:]))
        and not calls
        and not ops.matching((op.name for op in members), ("gpu.*", "async.*", "llvm.*", "cf.switch"))
        and all(_is_new(*result) for result in results)
    )
