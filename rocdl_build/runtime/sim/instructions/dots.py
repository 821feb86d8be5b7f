"""Dot products of the numbers packed in two registers, added to a third. Floats are rounded once, at the end."""

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim import values
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.instructions._packed import float_format, floats_in, integers_in
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.instructions._rounding import rounded
from rocdl_build.runtime.sim.threads import Threads


@models("rocdl.[su]dot[248]", "rocdl.sudot[48]")
def integer_dot(threads: Threads, op: Instruction, a: Array, b: Array, c: Array) -> Array:
    bits, is_signed = 32 // int(op.name[-1]), op.name.startswith("rocdl.s")
    signs = [bool(op.attributes.get(sign)) if "sudot" in op.name else is_signed for sign in ("signA", "signB")]
    products = integers_in(a, op.types[0], bits, signs[0]) * integers_in(b, op.types[1], bits, signs[1])
    total = products.sum(axis=1) + (values.signed(c, op.type) if is_signed else c)
    if op.attributes.get("clamp"):
        total = total.clip(-(2**31), 2**31 - 1) if is_signed else total.clip(0, 2**32 - 1)
    return values.wrapped(total, op.type)


@models("rocdl.fdot2*", "rocdl.dot4.f32.*")
def float_dot(threads: Threads, op: Instruction, a: Array, b: Array, c: Array) -> Array:
    if op.attributes.get("clamp"):
        raise NotModelled(f"{op.name} with clamp")
    if "dot4" in op.name:
        left, right = (float_format(name, threads.chip) for name in op.name.split(".")[-2:])
    else:
        left, right = a.dtype, b.dtype
    products = floats_in(a, op.types[0], left) * floats_in(b, op.types[1], right)
    return rounded(products.sum(axis=1) + c.astype(np.float64), op.type.dtype)
