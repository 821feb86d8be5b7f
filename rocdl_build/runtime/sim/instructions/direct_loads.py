"""Loads that go straight to LDS. An asynchronous one is over at once, so a missing wait does not show."""

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.instructions import buffers
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.instructions.lanes import first_active_lane, from_lanes
from rocdl_build.runtime.sim.threads import Active, Threads
from rocdl_build.runtime.sim.values import Value

# All ones, in the 32 bits of a pointer to LDS.
_NULL = 2**32 - 1


@models("rocdl.load.to.lds", "rocdl.global.load.lds", "rocdl.load.async.to.lds", "rocdl.global.load.async.lds")
def load_to_lds(threads: Threads, op: Instruction, source: Value, destination: Array) -> None:
    """A wave writes one run of LDS, which starts where its first active lane says."""
    size, active = op.attributes["size"], threads.active
    if op.attributes["offset"]:
        raise NotModelled(f"{op.name} with an offset")
    if isinstance(source, tuple):
        data = buffers.load_through(threads, op, source, size, active)
    else:
        data = threads.memory.load(op.place, source, size, active)
    stride = 16 if size == 12 else max(size, buffers.DWORD)
    start = from_lanes(threads, destination, op.types[1], first_active_lane(threads))
    padded = np.pad(data, ((0, 0), (0, stride - size)))
    threads.memory.store(op.place, start + (threads.lane * stride).astype(np.uint64), padded, active)


@models("rocdl.global.load.async.to.lds.b*")
def copy_to_lds(threads: Threads, op: Instruction, source: Array, destination: Array) -> None:
    """Each lane has its own place in LDS. One that gives the null pointer reads, and writes nothing."""
    if op.attributes["offset"]:
        raise NotModelled(f"{op.name} with an offset")
    data = threads.memory.load(op.place, source, int(op.name.rpartition(".b")[2]) // 8, threads.active)
    writing = Active(threads.active.mask & (destination & _NULL != _NULL))
    threads.memory.store(op.place, destination, data, writing)
