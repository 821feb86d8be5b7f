"""Where a thread is."""

import re
from collections.abc import Callable

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import Fault, NotModelled
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.threads import Threads, coordinates


def _thread_id(threads: Threads, axis: int) -> Array:
    return coordinates(threads.in_block, threads.dispatch.launch.block)[axis]


def _block_id(threads: Threads, axis: int) -> Array:
    # With one block in the batch its id is the same for all, which keeps what derives from it cheap.
    numbers = threads.block if len(threads.blocks) > 1 else threads.block[:1]
    return coordinates(numbers + threads.blocks.start, threads.dispatch.launch.grid)[axis]


def _block_size(threads: Threads, axis: int) -> Array:
    return np.array([threads.dispatch.launch.block[axis]])


def _grid_size(threads: Threads, axis: int) -> Array:
    return np.array([threads.dispatch.launch.grid[axis]])


_OPS = {"rocdl.workitem.id": _thread_id, "rocdl.workgroup.id": _block_id}
_FUNCTIONS: dict[str, Callable[[Threads, int], Array]] = {
    "__ockl_get_local_id": _thread_id,
    "__ockl_get_group_id": _block_id,
    "__ockl_get_local_size": _block_size,
    "__ockl_get_num_groups": _grid_size,
    "__ockl_get_global_size": lambda threads, axis: _grid_size(threads, axis) * _block_size(threads, axis),
    "__ockl_get_global_id": lambda threads, axis: (
        _block_id(threads, axis) * _block_size(threads, axis) + _thread_id(threads, axis)
    ),
}


def _promised(threads: Threads, op: Instruction, value: Array) -> Array:
    """LLVM relies on an `upper_bound`, so a launch must keep to it."""
    hint = op.attributes.get("range") or op.attributes.get("res_attrs", "")
    if bounds := re.search(r"constant_range<i\d+, (\d+), (\d+)>", hint):
        low, high = int(bounds[1]), int(bounds[2])
        is_outside = threads.active.mask & ((value < low) | (value >= high))
        if low < high and is_outside.any():
            message = f"the launch makes this {np.resize(value, threads.count)[np.argmax(is_outside)]}"
            raise Fault(f"{message}, and the kernel was compiled for at most {high - 1}", int(np.argmax(is_outside)))
    return value.astype(op.type.dtype)


@models(*(f"{name}.[xyz]" for name in _OPS))
def by_op(threads: Threads, op: Instruction) -> Array:
    return _promised(threads, op, _OPS[op.name[:-2]](threads, "xyz".index(op.name[-1])))


@models(*_FUNCTIONS)
def by_function(threads: Threads, op: Instruction, axis: Array) -> Array:
    if len(axis) > 1 or axis[0] > 2:
        raise NotModelled(f"{op.name} with an axis that is not a constant")
    return _promised(threads, op, _FUNCTIONS[op.name](threads, int(axis[0])))


@models("rocdl.wavefrontsize")
def wave_size(threads: Threads, op: Instruction) -> Array:
    return np.array([threads.wave], op.type.dtype)


@models("rocdl.wave.id")
def wave_id(threads: Threads, op: Instruction) -> Array:
    return np.asarray(threads.in_block // threads.wave, op.type.dtype)


@models("rocdl.mbcnt.lo", "rocdl.mbcnt.hi")
def count_below(threads: Threads, op: Instruction, mask: Array, start: Array) -> Array:
    below = (np.uint64(1) << threads.lane.astype(np.uint64)) - 1
    half = (below >> 32 if op.name.endswith("hi") else below).astype(np.uint32)
    return np.asarray(np.bitwise_count(mask & half) + start)
