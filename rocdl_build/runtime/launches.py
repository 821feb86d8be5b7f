"""Refuses a launch that the code object or the chip forbids, on any device."""

import math

from rocdl_build.artifacts.code_object import KernelInfo
from rocdl_build.errors import Diagnostic, KernelFault
from rocdl_build.protocol import Runnable
from rocdl_build.runtime.device import Launch
from rocdl_build.spec.chips import chip_table

# A dispatch packet counts the threads along each axis in 32 bits.
_MOST_THREADS_PER_AXIS = 2**32 - 1


def kernel_info(runnable: Runnable, launch: Launch) -> KernelInfo:
    return next(info for info in runnable.record.modules[launch.module].kernels if info.name == launch.function)


def launch_problem(runnable: Runnable, launch: Launch) -> str | None:
    info, lds_bytes = kernel_info(runnable, launch), chip_table()[runnable.chip].lds_bytes
    if min(*launch.grid, *launch.block) < 1 or launch.lds < 0:
        return "sizes must be positive"
    if (threads := math.prod(launch.block)) > info.max_block_size:
        return f"a block has {threads} threads, and the code object allows {info.max_block_size}"
    if info.block_size not in (None, launch.block):
        return f"it was compiled for the block {info.block_size} alone"
    if any(blocks * size > _MOST_THREADS_PER_AXIS for blocks, size in zip(launch.grid, launch.block, strict=True)):
        return f"an axis has over {_MOST_THREADS_PER_AXIS} threads"
    if info.lds + launch.lds > lds_bytes:
        return f"it needs {info.lds} bytes of static LDS and {launch.lds} of dynamic, and the chip has {lds_bytes}"
    return None


def forbidden(launch: Launch, problem: str, file: str, line: int = 0, column: int = 0) -> KernelFault:
    message = f"'{launch.function}' cannot be launched with grid {launch.grid} and block {launch.block}: {problem}"
    return KernelFault(Diagnostic("error", message, file, line, column))
