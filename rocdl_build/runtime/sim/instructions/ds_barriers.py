"""Barriers in LDS. From the top, 64 bits hold the count to start from, 3 bits of phase, and the count left."""

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.instructions import atomics
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.threads import Threads
from rocdl_build.runtime.sim.types import integer

_PHASE_SHIFT, _PHASES, _START_SHIFT = 29, 8, 32
_ONE = np.ones(1, np.uint64)


@models("rocdl.ds.atomic.barrier.arrive.rtn.b64", "rocdl.ds.atomic.async.barrier.arrive.b64")
def arrive(threads: Threads, op: Instruction, pointer: Array, count: Array = _ONE) -> Array:
    """Each lane arrives by itself."""
    counts = threads.active.pick(count)

    def update(states: Array, addresses: Array, rows: Array) -> tuple[Array, Array]:
        last, found = states.copy(), np.empty(len(addresses), np.uint64)
        for turn, (address, amount) in enumerate(zip(addresses, counts[rows], strict=True)):
            found[turn] = last[address]
            last[address] = _after(int(last[address]), int(amount))
        return found, last

    return atomics.atomically(threads, op, pointer, integer(64), threads.active, update)


def _after(state: int, amount: int) -> int:
    start, rest = divmod(state, 1 << _START_SHIFT)
    phase, left = divmod(rest, 1 << _PHASE_SHIFT)
    if amount > left + 1:
        raise NotModelled("an arrival of more participants than an LDS barrier still waits for")
    if amount <= left:
        return state - amount
    return start << _START_SHIFT | (phase + 1) % _PHASES << _PHASE_SHIFT | start
