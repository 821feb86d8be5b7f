"""Rounds by exact rational arithmetic. All that it knows of a format is what ml_dtypes.finfo says."""

import functools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
from ops.rows._elementwise import bits_of, doubles, dtype_of, every_value, floats

MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")
SCALE = "f8E8M0FNU"


@functools.cache
def _facts(kind):
    info = ml_dtypes.finfo(dtype_of(kind))
    return int(info.nmant), int(info.minexp), Fraction(float(info.max))


def rounded(number, kind, mode):
    """A Fraction other than zero, or a float."""
    if not isinstance(number, Fraction):
        if number == 0 and kind == SCALE and "nearest" not in mode:
            return 2.0**-127
        if number == 0 or not math.isfinite(number):
            return float(floats(number, kind))
        number = Fraction(float(number))
    fraction_bits, least_exponent, largest = _facts(kind)
    size, sign = abs(number), 1.0 if number > 0 else -1.0
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, least_exponent) - fraction_bits)
    is_outward = mode == ("upward" if number > 0 else "downward")
    if mode == "to_nearest_even":
        steps = round(size / step)
    elif mode == "to_nearest_away":
        steps = math.floor(size / step + Fraction(1, 2))
    else:
        steps = math.ceil(size / step) if is_outward else math.floor(size / step)
    size = max(steps, kind == SCALE) * step
    if size > largest:
        size = math.inf if is_outward or "nearest" in mode else largest
    # The value is now one that the format has, or stands for its infinity, its NaN or its only zero.
    return float(floats(sign * float(size), kind))


def all_rounded(values, kind, mode):
    return [rounded(value, kind, mode) for value in doubles(values).tolist()]


def hard_cases(source, *targets):
    """Values of `source`: all if they are few, or else the targets' values and ties with their neighbours."""
    if bits_of(source) <= 8:
        return every_value(source)
    parts = [[0.0, np.inf, np.nan, 1e-320, 1e-42, 1e-7, 7e4, 3.4e38, 1e300]]
    for target in targets:
        fraction_bits, least_exponent, largest = _facts(target)
        if bits_of(target) <= 8:
            values = np.abs(doubles(every_value(target)))
            values = np.unique(values[np.isfinite(values)])
        else:
            codes = np.array([0, 1, 2, 2**fraction_bits - 1, 2**fraction_bits, 2**fraction_bits + 1])
            around = [codes, floats(1, target).view(f"u{bits_of(target) // 8}") + np.arange(-2, 3)]
            values = doubles(np.concatenate(around).astype(f"u{bits_of(target) // 8}").view(dtype_of(target)))
            values = np.append(values, float(largest))
        step = 2.0 ** (np.maximum(np.frexp(np.maximum(values, 1e-300))[1] - 1, least_exponent) - fraction_bits)
        parts += [values, values + step / 2]
    codes = floats(np.concatenate(parts), source).view(f"u{bits_of(source) // 8}")
    codes = np.unique(np.concatenate([codes - 1, codes, codes + 1]))
    return np.concatenate([codes, codes ^ 1 << bits_of(source) - 1]).view(dtype_of(source))
