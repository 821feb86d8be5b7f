"""Floating-point arithmetic that LLVM has ops for. Fast-math flags are not exploited."""

from collections.abc import Callable

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.dtypes import float_limits
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.instructions._rounding import fused_multiply_add
from rocdl_build.runtime.sim.threads import Threads


def _by_sign(
    function: Callable[[Array, Array], Array], of_zeros: Callable[[Array, Array], Array]
) -> Callable[[Array, Array], Array]:
    """A minimum or maximum for which -0 is less than +0."""

    def choose(left: Array, right: Array) -> Array:
        bits = f"u{left.itemsize}"
        return np.where(
            left == right, of_zeros(left.view(bits), right.view(bits)).view(left.dtype), function(left, right)
        )

    return choose


maximum, minimum = _by_sign(np.maximum, np.bitwise_and), _by_sign(np.minimum, np.bitwise_or)
max_number, min_number = _by_sign(np.fmax, np.bitwise_and), _by_sign(np.fmin, np.bitwise_or)

_EXACTLY_ROUNDED: dict[str, Callable[..., Array]] = {
    "llvm.fadd": np.add,
    "llvm.fsub": np.subtract,
    "llvm.fmul": np.multiply,
    "llvm.fdiv": np.divide,
    "llvm.frem": np.fmod,
    "llvm.fneg": np.negative,
    "llvm.intr.fabs": np.abs,
    "llvm.intr.copysign": np.copysign,
    "llvm.intr.maximum": maximum,
    "llvm.intr.minimum": minimum,
    "llvm.intr.maxnum": max_number,
    "llvm.intr.minnum": min_number,
    "llvm.intr.fma": fused_multiply_add,
    "llvm.intr.fmuladd": fused_multiply_add,
}
# In the order of LLVM's numbering, which then repeats them for "or unordered".
_ORDERED: list[Callable[[Array, Array], Array]] = [
    np.equal,
    np.greater,
    np.greater_equal,
    np.less,
    np.less_equal,
    lambda left, right: (left < right) | (left > right),
]
_FALSE, _ORD, _UNO, _TRUE = 0, 7, 14, 15


@models(*_EXACTLY_ROUNDED)
def arithmetic(threads: Threads, op: Instruction, *operands: Array) -> Array:
    return _EXACTLY_ROUNDED[op.name](*operands)


@models("llvm.fcmp")
def compare(threads: Threads, op: Instruction, left: Array, right: Array) -> Array:
    predicate, is_unordered = op.attributes["predicate"], np.isnan(left) | np.isnan(right)
    if predicate in (_FALSE, _TRUE):
        result = np.full_like(is_unordered, predicate == _TRUE)
    elif predicate in (_ORD, _UNO):
        result = is_unordered if predicate == _UNO else ~is_unordered
    elif predicate < _ORD:
        result = _ORDERED[predicate - 1](left, right)
    else:
        result = _ORDERED[predicate - _ORD - 1](left, right) | is_unordered
    return result.astype(np.uint8)


@models("llvm.intr.is.fpclass")
def is_of_class(threads: Threads, op: Instruction, value: Array) -> Array:
    facts = float_limits(value.dtype)
    is_quiet = value.view(f"u{value.itemsize}") >> facts.nmant - 1 & 1
    size = np.abs(value)
    # The mask's bits: signalling NaN, quiet NaN, and then from negative infinity up to positive infinity.
    from_zero = np.select([size == 0, size < facts.smallest_normal, np.isfinite(size)], [0, 1, 2], 3)
    position = np.where(
        np.isnan(value), is_quiet.astype(np.int64), np.where(np.signbit(value), 5 - from_zero, 6 + from_zero)
    )
    return np.asarray(op.attributes["bit"] >> position & 1).astype(np.uint8)


@models("rocdl.fmed3")
def median(threads: Threads, op: Instruction, first: Array, second: Array, third: Array) -> Array:
    """With a NaN among them, the instruction gives the least of the others."""
    least = min_number(min_number(first, second), third)
    middle = max_number(min_number(first, second), min_number(max_number(first, second), third))
    return np.where(np.isnan(first) | np.isnan(second) | np.isnan(third), least, middle)
