"""The HSA packet that started the kernel, as far as it gives the launch's sizes."""

import struct

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.memory import Region, Storage
from rocdl_build.runtime.sim.threads import Threads

# A header, the block, the grid in threads, and the bytes of stack and of LDS. Addresses follow, which are left out.
_PACKET = struct.Struct("<4x3H2x3I2I")
_NAME = "the dispatch packet"


@models("llvm.amdgcn.dispatch.ptr")
def dispatch_packet(threads: Threads, op: Instruction) -> Array:
    memory, launch = threads.memory, threads.dispatch.launch
    if _NAME not in memory.symbols:
        grid = [blocks * size for blocks, size in zip(launch.grid, launch.block, strict=True)]
        packet = _PACKET.pack(*launch.block, *grid, threads.dispatch.scratch, memory.lds_bytes)
        data = np.frombuffer(packet, np.uint8).copy()
        region = Region(_NAME, Storage(data, is_watched=False), data.ctypes.data, 0, len(data), is_writable=False)
        memory.symbols[_NAME] = memory.add(region)
    return np.array([memory.symbols[_NAME]], np.uint64)
