"""Rounds to a float format once, where NumPy alone would round twice."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rocdl_build.runtime.device import Array


def to_odd(nearest: Array, error: Array) -> Array:
    """Of an exact value's two neighbours, the one whose last bit is set. Rounding that further is as rounding once."""
    is_even = nearest.view(f"u{nearest.itemsize}") & 1 == 0
    other = np.nextafter(nearest, np.copysign(np.inf, error).astype(nearest.dtype))
    return np.where(is_even & (np.abs(error) > 0) & np.isfinite(nearest), other, nearest)


def rounded(exact: Array, dtype: np.dtype[Any]) -> Array:
    """From f64, to nearest."""
    if dtype.itemsize >= 4:
        return exact.astype(dtype)
    single = exact.astype(np.float32)
    return to_odd(single, exact - single).astype(dtype)


def two_sum(left: Array, right: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what that lost."""
    total = left + right
    part = total - left
    return total, (left - (total - part)) + (right - part)


def two_product(left: Array, right: Array) -> tuple[Array, Array]:
    """The rounded product of doubles, and exactly what that lost, barring overflow and underflow."""

    def halves(value: Array) -> tuple[Array, Array]:
        scaled = value * (2.0**27 + 1)
        high = scaled - (scaled - value)
        return high, value - high

    (a, b), (c, d), product = halves(left), halves(right), left * right
    return product, a * c - product + a * d + b * c + b * d


def fused_multiply_add(left: Array, right: Array, addend: Array) -> Array:
    dtype = addend.dtype
    left, right, addend = (value.astype(np.float64) for value in (left, right, addend))
    if dtype != np.float64:
        # The product of narrower floats is exact as a double.
        return rounded(to_odd(*two_sum(left * right, addend)), dtype)
    product, product_error = two_product(left, right)
    total, sum_error = two_sum(product, addend)
    correction = to_odd(*two_sum(product_error, sum_error))
    result = np.where(np.isfinite(correction) & (correction != 0), total + correction, total)
    # Near the ends of the range the errors are not exact, so the C library does those few.
    is_tiny = (np.abs(product) < 2.0**-900) & (left != 0) & (right != 0)
    is_extreme = np.broadcast_to(is_tiny | ~np.isfinite(correction), result.shape)
    if is_extreme.any():
        operands = (np.broadcast_to(each, result.shape)[is_extreme].tolist() for each in (left, right, addend))
        result[is_extreme] = list(map(_c_fma(), *operands))
    return result


@functools.cache
def _c_fma() -> Callable[[float, float, float], float]:
    return ctypes.CFUNCTYPE(*[ctypes.c_double] * 4)(("fma", ctypes.CDLL("libm.so.6")))
