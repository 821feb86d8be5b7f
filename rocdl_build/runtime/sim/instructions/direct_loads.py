"""Loads that go straight to LDS. A wave writes one run of it, which starts where its first active lane says."""

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.instructions import buffers
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.instructions.lanes import first_active_lane, from_lanes
from rocdl_build.runtime.sim.threads import Threads
from rocdl_build.runtime.sim.values import Value


@models("rocdl.load.to.lds", "rocdl.global.load.lds")
def load_to_lds(threads: Threads, op: Instruction, source: Value, destination: Array) -> None:
    size, active = op.attributes["size"], threads.active
    if size == 12 or op.attributes["offset"]:
        raise NotModelled(f"{op.name} of 12 bytes, or with an offset")
    if isinstance(source, tuple):
        data = buffers.load_through(threads, op, source, size, active)
    else:
        data = threads.memory.load(op.place, source, size, active)
    stride = max(size, buffers.DWORD)
    start = from_lanes(threads, destination, op.types[1], first_active_lane(threads))
    padded = np.pad(data, ((0, 0), (0, stride - size)))
    threads.memory.store(op.place, start + (threads.lane * stride).astype(np.uint64), padded, active)
