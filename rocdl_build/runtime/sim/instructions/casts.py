"""Conversions."""

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim import values
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.instructions._rounding import rounded, to_odd, two_sum
from rocdl_build.runtime.sim.threads import Threads
from rocdl_build.runtime.sim.types import FAT_POINTER, RESOURCE, integer
from rocdl_build.runtime.sim.values import Value, signed, wrapped

_TO_NEAREST = 1


@models("llvm.trunc", "llvm.zext")
def resize(threads: Threads, op: Instruction, value: Array) -> Array:
    return wrapped(value, op.type)


@models("llvm.sext")
def extend_sign(threads: Threads, op: Instruction, value: Array) -> Array:
    return wrapped(signed(value, op.types[0]), op.type)


@models(
    "llvm.fpext",
    "llvm.fptrunc",
    "llvm.intr.experimental.constrained.fpext",
    "llvm.intr.experimental.constrained.fptrunc",
)
def between_floats(threads: Threads, op: Instruction, value: Array) -> Array:
    if op.attributes.get("roundingmode", _TO_NEAREST) != _TO_NEAREST:
        raise NotModelled("a conversion with another rounding mode than to nearest")
    return rounded(value.astype(np.float64), op.type.dtype)


@models("llvm.sitofp", "llvm.uitofp")
def to_float(threads: Threads, op: Instruction, value: Array) -> Array:
    numbers = signed(value, op.types[0]) if op.name == "llvm.sitofp" else value
    if op.types[0].bits <= 32 or op.type.bits == 64:
        return rounded(numbers.astype(np.float64), op.type.dtype)
    # A double does not hold every such integer. What it loses is in the low word.
    high, low = (numbers >> 32).astype(np.float64) * 2.0**32, (numbers & 2**32 - 1).astype(np.float64)
    if op.types[0].bits > 64:
        high = numbers.astype(np.float64)
        low = (numbers - np.frompyfunc(int, 1, 1)(high)).astype(np.float64)
    return rounded(to_odd(*two_sum(high, low)), op.type.dtype)


@models("llvm.fptosi", "llvm.fptoui")
def to_integer(threads: Threads, op: Instruction, value: Array) -> Value:
    """Out of range, LLVM's result is poison."""
    whole, bits = np.trunc(value.astype(np.float64)), op.type.bits
    is_signed = op.name == "llvm.fptosi"
    low, high = (-(2.0 ** (bits - 1)), 2.0 ** (bits - 1)) if is_signed else (0.0, 2.0**bits)
    fits = (whole >= low) & (whole < high)
    whole = np.where(fits, whole, 0)
    numbers = np.frompyfunc(int, 1, 1)(whole) if bits > 64 else whole.astype(np.int64 if is_signed else np.uint64)
    return values.merged(fits, wrapped(np.asarray(numbers), op.type), values.garbage(op.type))


@models("llvm.bitcast")
def bitcast(threads: Threads, op: Instruction, value: Array) -> Value:
    return value if op.type.kind == "pointer" else values.bitcast(value, op.types[0], op.type)


@models("llvm.ptrtoint")
def to_address(threads: Threads, op: Instruction, pointer: Array) -> Array:
    if op.types[0].kind != "pointer":
        raise NotModelled("the bits of a buffer resource")
    # The tag stays where it fits, so that a pointer which is made from the number has its buffer still.
    return wrapped(pointer & 2**32 - 1 if op.types[0].bits == 32 else pointer, op.type)


@models("llvm.inttoptr")
def to_pointer(threads: Threads, op: Instruction, address: Array) -> Array:
    if op.type.kind != "pointer":
        raise NotModelled("the bits of a buffer resource")
    return threads.memory.tagged(wrapped(address, integer(64)), op.type.space)


@models("llvm.addrspacecast")
def change_space(threads: Threads, op: Instruction, pointer: Value) -> Value:
    spaces = op.types[0].space, op.type.space
    if spaces == (RESOURCE, FAT_POINTER):
        return (*pointer, np.zeros(1, np.uint32))
    if RESOURCE in spaces or FAT_POINTER in spaces:
        raise NotModelled(f"a cast from address space {spaces[0]} to {spaces[1]}")
    return pointer
