"""Conversions to and from floats of 8 and 4 bits, which come packed in a register. fp8 does not saturate; fp4 does."""

from typing import Any

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.dtypes import float_limits
from rocdl_build.runtime.sim import values
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.instructions._packed import float_format, floats_in
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.instructions._rounding import rounded
from rocdl_build.runtime.sim.threads import Threads
from rocdl_build.runtime.sim.types import integer
from rocdl_build.runtime.sim.values import Value

_F32_FRACTION_BITS, _F32_BIAS = 23, 127
# Each op has one of these, to say which part of the register it reads or writes.
_SELECTORS = ("byteSel", "wordSel", "srcSelIndex", "srcLoHiSel", "dstSelIndex", "dstLoHiSel")


@models("rocdl.cvt.f32.[fb][pf]8", "rocdl.cvt.pk.f32.[fb][pf]8")
def extend(threads: Threads, op: Instruction, packed: Array) -> Array:
    return rounded(_selected(threads, op, packed), op.type.dtype)


@models("rocdl.cvt.scalef32.f32.[fb][pf]8", "rocdl.cvt.scalef32.pk.f32.*", "rocdl.cvt.scalef32.pk.*f16.*")
def extend_scaled(threads: Threads, op: Instruction, packed: Array, scale: Array) -> Array:
    factor = _factor(threads, scale)
    return rounded(_selected(threads, op, packed) * (factor[:, None] if op.type.lanes else factor), op.type.dtype)


@models("rocdl.cvt.pk.[fb][pf]8.f32")
def truncate(threads: Threads, op: Instruction, low: Array, high: Array, old: Array) -> Value:
    return _inserted(threads, op, old, _side_by_side(low, high).astype(_narrow_result(threads, op)))


@models("rocdl.cvt.scalef32.pk.[fb][pf][48].*")
def truncate_scaled(threads: Threads, op: Instruction, old: Array, *operands: Array) -> Value:
    """Two f32 are two operands; two narrower floats are one."""
    *sources, scale = operands
    pair = _side_by_side(*sources) if len(sources) == 2 else sources[0]
    scaled = (pair.astype(np.float64) / _factor(threads, scale)[:, None]).astype(np.float32)
    if ".fp4." in op.name and np.isnan(threads.active.pick(scaled)).any():
        raise NotModelled("a conversion of NaN to fp4")
    return _inserted(threads, op, old, scaled.astype(_narrow_result(threads, op)))


@models("rocdl.cvt.sr.[fb][pf]8.f32")
def truncate_stochastically(threads: Threads, op: Instruction, value: Array, noise: Array, old: Array) -> Value:
    """The top bits of the noise are added to the bits that are then cut off."""
    dtype = _narrow_result(threads, op)
    limits, magnitude = float_limits(dtype), np.abs(value.astype(np.float64))
    step = np.ldexp(1.0, np.maximum(np.frexp(magnitude)[1] - 1, limits.minexp) - limits.nmant)
    dropped_bits = _F32_FRACTION_BITS - limits.nmant
    steps = np.floor(magnitude / step + (noise >> 32 - dropped_bits) / 2**dropped_bits)
    return _inserted(threads, op, old, np.copysign(steps * step, value).astype(dtype)[:, None])


@models("rocdl.cvt.pkrtz")
def halves_toward_zero(threads: Threads, op: Instruction, low: Array, high: Array) -> Array:
    pair = _side_by_side(low, high)
    nearest = pair.astype(np.float16)
    return np.where(np.abs(nearest) > np.abs(pair), np.nextafter(nearest, np.float16(0)), nearest)


def _part(op: Instruction) -> int:
    """An i1 that is set may come as -1."""
    return abs(int(next(op.attributes[name] for name in _SELECTORS if name in op.attributes)))


def _narrow_result(threads: Threads, op: Instruction) -> np.dtype[Any]:
    return float_format(op.name.split(".")[-2], threads.chip)


def _side_by_side(low: Array, high: Array) -> Array:
    return np.stack(np.broadcast_arrays(low, high), axis=1)


def _selected(threads: Threads, op: Instruction, packed: Array) -> Array:
    numbers = floats_in(packed, op.types[0], float_format(op.name.split(".")[-1], threads.chip))
    return numbers.reshape(len(numbers), -1, *op.type.shape)[:, _part(op)]


def _inserted(threads: Threads, op: Instruction, old: Array, new: Array) -> Value:
    bits, count = float_limits(new.dtype).bits, new.shape[1]
    kind = integer(bits, 32 // bits)
    fields = values.spread(values.bitcast(old, op.type, kind), threads.count).copy()
    fields[:, _part(op) * count :][:, :count] = new.view(np.uint8)
    return values.bitcast(fields, kind, op.type)


def _factor(threads: Threads, scale: Array) -> Array:
    """Only the scale's exponent counts."""
    if not np.isfinite(threads.active.pick(scale)).all():
        raise NotModelled("a conversion whose scale is infinite or NaN")
    exponent = (scale.view(np.uint32) >> _F32_FRACTION_BITS & 0xFF).astype(np.int32)
    return np.asarray(np.ldexp(1.0, exponent - _F32_BIAS))
