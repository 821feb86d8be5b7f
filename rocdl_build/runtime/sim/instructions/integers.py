"""Integer arithmetic."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim import values
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.memory import ADDRESS_MASK
from rocdl_build.runtime.sim.threads import Threads
from rocdl_build.runtime.sim.types import Type
from rocdl_build.runtime.sim.values import Value, signed, wrapped

Binary = Callable[[Array, Array], Array]

_UNSIGNED: dict[str, Binary] = {
    "llvm.add": np.add,
    "llvm.sub": np.subtract,
    "llvm.mul": np.multiply,
    "llvm.and": np.bitwise_and,
    "llvm.or": np.bitwise_or,
    "llvm.xor": np.bitwise_xor,
    "llvm.intr.umax": np.maximum,
    "llvm.intr.umin": np.minimum,
}
_SIGNED: dict[str, Binary] = {"llvm.intr.smax": np.maximum, "llvm.intr.smin": np.minimum}
# In the order of LLVM's numbering, each with whether it is signed.
_PREDICATES: list[tuple[Binary, bool]] = [
    (np.equal, False),
    (np.not_equal, False),
    *((compare, True) for compare in (np.less, np.less_equal, np.greater, np.greater_equal)),
    *((compare, False) for compare in (np.less, np.less_equal, np.greater, np.greater_equal)),
]
_EXACT: dict[str, Binary] = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}


@models(*_UNSIGNED)
def unsigned_binary(threads: Threads, op: Instruction, left: Array, right: Array) -> Array:
    return wrapped(_UNSIGNED[op.name](left, right), op.type)


@models(*_SIGNED)
def signed_binary(threads: Threads, op: Instruction, left: Array, right: Array) -> Array:
    return wrapped(_SIGNED[op.name](signed(left, op.type), signed(right, op.type)), op.type)


@models("llvm.udiv", "llvm.urem", "llvm.sdiv", "llvm.srem")
def divide(threads: Threads, op: Instruction, left: Array, right: Array) -> Value:
    is_zero = right == 0
    right = np.where(is_zero, 1, right).astype(right.dtype)
    if op.name in ("llvm.sdiv", "llvm.srem"):
        left, right = signed(left, op.type), signed(right, op.type)
    quotient = left // right
    # NumPy rounds down, and LLVM towards zero.
    quotient = quotient + ((quotient < 0) & (quotient * right != left)).astype(quotient.dtype)
    result = wrapped(quotient if op.name.endswith("div") else left - quotient * right, op.type)
    return values.merged(is_zero, values.garbage(op.type), result) if is_zero.any() else result


@models("llvm.shl", "llvm.lshr", "llvm.ashr")
def shift(threads: Threads, op: Instruction, value: Array, amount: Array) -> Value:
    is_poison = amount >= op.type.bits
    amount = np.where(is_poison, 0, amount).astype(amount.dtype)
    if op.name == "llvm.ashr":
        result = wrapped(signed(value, op.type) >> signed(amount, op.type), op.type)
    else:
        result = wrapped(value << amount if op.name == "llvm.shl" else value >> amount, op.type)
    return values.merged(is_poison, values.garbage(op.type), result) if is_poison.any() else result


@models("llvm.intr.fshl", "llvm.intr.fshr")
def funnel_shift(threads: Threads, op: Instruction, high: Array, low: Array, amount: Array) -> Array:
    bits = op.type.bits
    joined, amount = high.astype(object) << bits | low.astype(object), amount.astype(object) % bits
    return wrapped(joined >> (bits - amount if op.name.endswith("l") else amount), op.type)


@models("llvm.icmp")
def compare(threads: Threads, op: Instruction, left: Array, right: Array) -> Array:
    function, is_signed = _PREDICATES[op.attributes["predicate"]]
    kind = op.types[0]
    if kind.kind == "aggregate":
        raise NotModelled("a comparison of buffer resources")
    if kind.kind == "pointer":
        left, right = left & ADDRESS_MASK, right & ADDRESS_MASK
    elif is_signed:
        left, right = signed(left, kind), signed(right, kind)
    return np.asarray(function(left, right), np.uint8)


@models("llvm.intr.abs")
def absolute(threads: Threads, op: Instruction, value: Array) -> Array:
    return wrapped(np.abs(signed(value, op.type)), op.type)


def _bits(value: Array, kind: Type) -> Array:
    """On a last axis, the lowest first."""
    return np.stack([value >> position & 1 for position in range(kind.bits)], axis=-1).astype(np.bool_)


@models("llvm.intr.ctpop")
def count_ones(threads: Threads, op: Instruction, value: Array) -> Array:
    return wrapped(_bits(value, op.type).sum(axis=-1) if op.type.bits > 64 else np.bitwise_count(value), op.type)


@models("llvm.intr.cttz")
def count_trailing_zeros(threads: Threads, op: Instruction, value: Array) -> Array:
    return count_ones(threads, op, wrapped(~value & value - 1, op.type))


@models("llvm.intr.ctlz")
def count_leading_zeros(threads: Threads, op: Instruction, value: Array) -> Array:
    for step in range((op.type.bits - 1).bit_length()):
        value = value | value >> 2**step
    return count_ones(threads, op, wrapped(~value, op.type))


@models("llvm.intr.bitreverse", "llvm.intr.bswap")
def reverse(threads: Threads, op: Instruction, value: Array) -> Array:
    width, bits = 8 if op.name.endswith("bswap") else 1, op.type.bits
    parts = [(value >> start & 2**width - 1) << bits - width - start for start in range(0, bits, width)]
    return np.asarray(functools.reduce(np.bitwise_or, parts))


def _exact(op: Instruction, left: Array, right: Array) -> tuple[Array, int, int]:
    """For names such as "llvm.intr.sadd.sat": the result without overflow, and the range that it should be in."""
    name, kind = op.name.split(".")[2], op.types[0]
    low, high = 0, 2**kind.bits - 1
    if name.startswith("s"):
        left, right = signed(left, kind), signed(right, kind)
        low, high = -(2 ** (kind.bits - 1)), high // 2
    return _EXACT[name[1:]](left.astype(object), right.astype(object)), low, high


@models("llvm.intr.[su]add.sat", "llvm.intr.[su]sub.sat")
def saturating(threads: Threads, op: Instruction, left: Array, right: Array) -> Array:
    return wrapped(np.clip(*_exact(op, left, right)), op.type)


@models("llvm.intr.[su]???.with.overflow")
def with_overflow(threads: Threads, op: Instruction, left: Array, right: Array) -> tuple[Array, Array]:
    exact, low, high = _exact(op, left, right)
    return wrapped(exact, op.types[0]), ((exact < low) | (exact > high)).astype(np.uint8)


@models("llvm.intr.scmp", "llvm.intr.ucmp")
def three_way(threads: Threads, op: Instruction, left: Array, right: Array) -> Array:
    if op.name.endswith("scmp"):
        left, right = signed(left, op.types[0]), signed(right, op.types[0])
    return wrapped((left > right).astype(np.int8) - (left < right).astype(np.int8), op.type)
