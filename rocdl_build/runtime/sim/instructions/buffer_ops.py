"""The ops that make a buffer resource, and those that take one with offsets. `buffers` has the range check."""

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim import values
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.instructions import atomics, buffers
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.threads import Threads
from rocdl_build.runtime.sim.types import FAT_POINTER
from rocdl_build.runtime.sim.values import Value

_ATOMIC = "rocdl.raw.ptr.buffer.atomic."
_OPERATIONS = {f"{_ATOMIC}fadd": "fadd", f"{_ATOMIC}fmax": "fmax", f"{_ATOMIC}smax": "max", f"{_ATOMIC}umin": "umin"}


@models("rocdl.make.buffer.rsrc")
def make_resource(threads: Threads, op: Instruction, base: Array, stride: Array, records: Array, flags: Array) -> Value:
    resource = base, records.astype(np.uint64), flags, stride
    return (*resource, buffers.NO_OFFSET) if op.type.space == FAT_POINTER else resource


@models("rocdl.raw.ptr.buffer.load")
def load(threads: Threads, op: Instruction, resource: Value, offset: Array, scalar_offset: Array) -> Value:
    data = buffers.load_through(threads, op, (*resource, offset), op.type.size, threads.active, scalar_offset)
    return values.from_bytes(data, op.type)


@models("rocdl.raw.ptr.buffer.store")
def store(
    threads: Threads, op: Instruction, value: Array, resource: Value, offset: Array, scalar_offset: Array
) -> None:
    data = values.to_bytes(value, op.types[0])
    buffers.store_through(threads, op, (*resource, offset), data, threads.active, scalar_offset)


@models(*_OPERATIONS)
def modify(
    threads: Threads, op: Instruction, operand: Array, resource: Value, offset: Array, scalar_offset: Array
) -> Array:
    kind = op.types[0]
    pointer, active = buffers.checked_pointer(threads, (*resource, offset), kind.size, threads.active, scalar_offset)
    return atomics.modify(threads, op, _OPERATIONS[op.name], pointer, operand, kind, active)


@models(f"{_ATOMIC}cmpswap")
def compare_and_swap(
    threads: Threads, op: Instruction, new: Array, expected: Array, resource: Value, offset: Array, scalar_offset: Array
) -> Array:
    pointer, active = buffers.checked_pointer(threads, (*resource, offset), op.type.size, threads.active, scalar_offset)
    return atomics.swap_if_equal(threads, op, pointer, expected, new, op.type, active)
