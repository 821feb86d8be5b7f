"""Whether a mapped loop still means the same once each of its iterations runs in one place only."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _divergence, _effects, _mapping, _teams
from rocdl_build.rewrites._accesses import (
    GLOBAL,
    OUTSIDE_WORLD,
    PRIVATE,
    WORKGROUP,
    Accesses,
    accesses_of,
    is_private,
    memrefs,
)
from rocdl_build.rewrites._mapping import BLOCK
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op
from rocdl_build.worker.warning import warn


def _level(loop: Op) -> str:
    return next(iter(_mapping.axes_of(loop))).level


def _outside(loop: Op, module: Op) -> list[Op]:
    """The other ops of the kernels that reach the loop."""
    inside = set(_effects.with_callees(loop, module))
    reached = [_effects.with_callees(kernel, module) for kernel in ops.children(module) if ops.is_kernel(kernel)]
    return [op for each in reached if loop in each for op in each if op not in inside]


def is_to_be_spread(loop: Op, module: Op) -> bool:
    """A loop that writes nothing which others see stays whole, so that each thread or block has all its results."""
    level, accesses = _level(loop), _teams.accesses_in(loop)
    own, shared = ((PRIVATE, WORKGROUP), (GLOBAL,)) if level == BLOCK else ((PRIVATE,), (WORKGROUP, GLOBAL))
    if not accesses.written(*shared):
        if level == BLOCK and accesses.written(*own):
            _require_no_repeated_update(loop, accesses, module)
        return False
    if level != BLOCK:
        _require_no_own_lds(loop, module)
    if ops.results(loop):
        raise Refusal(
            loop, f"a mapped {loop.name} in a kernel cannot both write memory and have results; make two loops of it"
        )
    if accesses.written(*own) & accesses_of(_outside(loop, module)).reads:
        owner, space = ("block", "global") if level == BLOCK else ("thread", "workgroup")
        raise Refusal(
            loop,
            f"this mapped {loop.name} writes a buffer that is read outside of it, and of which each {owner} has its "
            f"own copy; put that buffer in {space} memory",
        )
    if _mapping.has_own_placing(loop) and tells_threads_apart(_effects.with_callees(loop, module), loop, module):
        raise Refusal(
            loop,
            f"this {loop.name} depends on which thread runs it, and a mask, a map or a warpgroup in a mapping is not "
            "followed; map it to plain threads or warps",
        )
    return True


def _require_no_repeated_update(loop: Op, accesses: Accesses, module: Op) -> None:
    """Every block runs all of a loop that stays whole, and the code around it."""
    function = ops.enclosing(loop, *_effects.FUNCTIONS)
    if _has_one_block(function) or ops.parent(loop) != function:
        return
    outside = _outside(loop, module)
    if any(op.name in ("gpu.block_id", "gpu.global_id") for op in outside):
        return
    in_loops = {op for other in _mapping.mapped_loops(module) if _level(other) == BLOCK for op in ops.walk(other)}
    around = accesses_of(op for op in outside if op not in in_loops)
    if around.written(GLOBAL) & (around.reads | accesses.reads):
        raise Refusal(
            loop,
            f"this {loop.name} writes only a copy of each block's own, so every block would update the same buffer; "
            "let the loop write that buffer, or a writable tensor of it",
        )


def _has_one_block(function: Op) -> bool:
    return "known_grid_size" in function.attributes and math.prod(ops.integer_array(function, "known_grid_size")) == 1


def _require_no_own_lds(loop: Op, module: Op) -> None:
    for op in _effects.with_callees(loop, module):
        if op.name in ("memref.alloc", "memref.alloca") and b.is_workgroup_memory(ops.result(op).type):
            raise Refusal(
                op,
                f"the iterations of a loop over {_level(loop)}s run side by side, and would all get this one workgroup "
                "buffer; allocate it outside of the loop with a part for each, or in private memory",
            )


def require_no_loop_behind_call(loop: Op, loops: Sequence[Op], module: Op) -> None:
    for op in _effects.with_callees(loop, module):
        if op in loops and not ops.is_inside(op, loop):
            raise Refusal(op, f"this mapped {op.name} is in a function that another one calls; let that be inlined")


def must_wait_for_other_blocks(loop: Op, loops: Sequence[Op], module: Op) -> bool:
    """Whether it shares a buffer with another loop over blocks, or with its own next round. Blocks cannot wait."""
    function = ops.enclosing(loop, *_effects.FUNCTIONS)
    over_blocks = [other for other in loops if _level(other) == BLOCK]
    around = [other for other in loops if other != loop and ops.is_inside(loop, other)]
    if loop not in over_blocks or any(other in over_blocks for other in around):
        return False
    if around:
        raise Refusal(loop, f"a loop over blocks is inside one over {_level(around[0])}s; put it outside")
    if _has_one_block(function):
        return False
    if ops.parent(loop) != function and ops.find(function, "gpu.block_id", "gpu.global_id"):
        raise Refusal(loop, f"every block must reach this {loop.name}, and some may not; move it to the kernel's top")
    accesses, outside = _teams.accesses_in(loop), _outside(loop, module)
    in_others = {op for other in over_blocks for op in _effects.with_callees(other, module)}
    if _conflict(accesses, accesses_of(op for op in outside if op not in in_others)):
        raise Refusal(
            loop,
            f"this {loop.name} is spread over blocks, which cannot wait for each other, and code outside of it uses a "
            "buffer that one of them writes; move that code into the loop, or into a launch of its own",
        )
    if _conflict(accesses, accesses_of(outside)) or (_may_repeat(loop) and _conflict(accesses, accesses)):
        warn(
            loop,
            f"only the first block runs this {loop.name}, since it shares a buffer with another run of a mapped loop "
            "and blocks cannot wait for each other; give each a launch of its own",
        )
        return True
    return False


def _conflict(one: Accesses, other: Accesses) -> bool:
    used = one.written(GLOBAL) & (other.reads | other.writes) | other.written(GLOBAL) & one.reads
    return bool(used - {OUTSIDE_WORLD})


def _may_repeat(loop: Op) -> bool:
    holders = [ops.parent(op) for op in _divergence.nesting(loop)]
    in_cycle = any(op.block in _divergence.reachable(op.block.successors) for op in _divergence.nesting(loop))
    runs_once = all(_effects.is_in(holder, "regions.always", "regions.branches") for holder in holders[:-1])
    return in_cycle or not runs_once or not ops.is_kernel(holders[-1])


def tells_threads_apart(members: Sequence[Op], loop: Op, module: Op) -> bool:
    """Whether these ops of the loop can do one thing in one thread of a block, and another in the next."""
    if any(_effects.is_in(op, "tell-threads-apart", "cross-lane") for op in members):
        return True
    taken = [value for value in b.taken_from_outside(loop) if any(value in ops.operands(op) for op in members)]
    private = {buffer for buffer in accesses_of(members).reads if buffer.space == PRIVATE}
    scratch = [value for value in memrefs(taken) if is_private(value)]
    is_filled_outside = bool(private & accesses_of(_outside(loop, module)).writes)
    return is_filled_outside or not _divergence.is_uniform(*(value for value in taken if value not in scratch))
