"""Rounds by exact rational arithmetic. All that it knows of a format is what ml_dtypes.finfo says."""

import functools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
from ops.rows._elementwise import bits_of, doubles, dtype_of, every_value, floats

MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")
SCALE = "f8E8M0FNU"
WIDE = ["f64", "f32", "f16", "bf16"]
SOFTWARE = ["f4E2M1FN", "f6E2M3FN", "f6E3M2FN", SCALE]
# By the columns that have them.
FP8 = {
    "cdna3": ["f8E4M3FNUZ", "f8E5M2FNUZ"],
    "cdna4 gfx11.7 rdna4* gfx12.5 gfx13": ["f8E4M3FN", "f8E5M2"],
}


@functools.cache
def _facts(kind):
    info = ml_dtypes.finfo(dtype_of(kind))
    return int(info.nmant), int(info.minexp), float(info.max)


def rounded(number, kind, mode):
    """A Fraction other than zero, or a float."""
    if not isinstance(number, Fraction):
        if number == 0 and kind == SCALE and "nearest" not in mode:
            return 2.0**-127
        if number == 0 or not math.isfinite(number):
            return float(floats(number, kind))
    fraction_bits, least_exponent, largest = _facts(kind)
    top, bottom = number.as_integer_ratio()
    top, sign = abs(top), 1.0 if top > 0 else -1.0
    exponent = top.bit_length() - bottom.bit_length()
    exponent -= top << max(-exponent, 0) < bottom << max(exponent, 0)
    # The format's values are 2 ** step apart here.
    step = max(exponent, least_exponent) - fraction_bits
    divisor = bottom << max(step, 0)
    steps, rest = divmod(top << max(-step, 0), divisor)
    is_outward = mode == ("upward" if sign > 0 else "downward")
    if "nearest" not in mode:
        steps += is_outward and rest > 0
    elif 2 * rest == divisor:
        steps += mode == "to_nearest_away" or steps % 2
    else:
        steps += 2 * rest > divisor
    steps = max(steps, kind == SCALE)
    size = math.ldexp(steps, step) if step + steps.bit_length() <= 1024 else math.inf
    if size > largest:
        size = math.inf if is_outward or "nearest" in mode else largest
    # ml_dtypes says what stands for an infinity, a negative zero or a negative scale in a format without one.
    return sign * size if 0 < size <= largest and kind != SCALE else _nearest(sign * size, sign, kind)


@functools.cache
def _nearest(number, _sign_of_zero, kind):
    return float(floats(number, kind))


def all_rounded(values, kind, mode):
    return [rounded(value, kind, mode) for value in doubles(values).tolist()]


def hard_cases(source, *targets):
    """Values of `source`: all if they are few, or else the targets' values and ties with their neighbours."""
    if bits_of(source) <= 8:
        return every_value(source)
    parts = [[0.0, np.inf, np.nan, 1e-320, 1e-42, 1e-7, 7e4, 3.4e38, 1e300]]
    for target in [target for target in targets if bits_of(target) <= bits_of(source) and target != source]:
        fraction_bits, least_exponent, largest = _facts(target)
        if bits_of(target) <= 8:
            values = np.abs(doubles(every_value(target)))
            values = np.unique(values[np.isfinite(values)])
        else:
            codes = np.array([0, 1, 2, 2**fraction_bits - 1, 2**fraction_bits, 2**fraction_bits + 1])
            around = [codes, floats(1, target).view(f"u{bits_of(target) // 8}") + np.arange(-2, 3)]
            values = doubles(np.concatenate(around).astype(f"u{bits_of(target) // 8}").view(dtype_of(target)))
            values = np.append(values, largest)
        step = 2.0 ** (np.maximum(np.frexp(np.maximum(values, 1e-300))[1] - 1, least_exponent) - fraction_bits)
        parts += [values, values + step / 2]
    codes = floats(np.concatenate(parts), source).view(f"u{bits_of(source) // 8}")
    codes = np.unique(np.concatenate([codes - 1, codes, codes + 1]))
    return np.concatenate([codes, codes ^ 1 << bits_of(source) - 1]).view(dtype_of(source))
