"""Reduces ops on narrow floats, and ops with a rounding mode, to plain ops on wide floats and to conversions.

Each function gives the values that replace an op, or None to leave it.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _soft_float
from rocdl_build.rewrites._bits import Bits, cast, shaped_like
from rocdl_build.rewrites._float_formats import FORMATS, Mode
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Type, Value

CONVERSIONS = ("arith.extf", "arith.truncf", "arith.convertf")
FROM_INTEGERS = ("arith.sitofp", "arith.uitofp")
REDUCTIONS = ("vector.reduction", "gpu.subgroup_reduce", "gpu.all_reduce")
# They take a float's bits as they are.
MOVES = ("arith.constant", "arith.select", "arith.bitcast")
_FUSED = ("math.fma", "vector.fma")
_SCALE = "f8E8M0FNU"
_F32_PRECISION = 24


def is_narrow(kind: Type) -> bool:
    element = b.element_type(kind)
    return isinstance(element, ir.FloatType) and element.width <= 8


def name_of(value: Value) -> str:
    return str(b.element_type(value.type))


def converted(source: Value, element: Type, mode: Mode = Mode.NEAREST_EVEN) -> Value:
    """Between any two float types."""
    old = b.element_type(source.type)
    if old == element:
        return source
    if b.bit_width(old) == b.bit_width(element):
        return converted(converted(source, ir.F32Type.get()), element, mode)
    name = "arith.extf" if b.bit_width(old) < b.bit_width(element) else "arith.truncf"
    is_plain = name == "arith.extf" or mode is Mode.NEAREST_EVEN
    attributes = {} if is_plain else {"roundingmode": b.number(mode.value, 32)}
    return b.value(name, shaped_like(source.type, element), source, **attributes)


def unscaled(op: Op) -> b.Values | None:
    """The scaling ops, which round once. In f16, as upstream has them, most scales would be zero or infinite."""
    if not op.name.startswith("arith.scaling_"):
        return None
    (source, scale), element = ops.operands(op), b.element_type(ops.result(op).type)
    if name_of(scale) != _SCALE:
        if is_narrow(scale.type):
            raise Refusal(op, f"{op.name} cannot take a scale of {name_of(scale)}; use {_SCALE}, or arith.mulf")
        # Only the exponent counts, as in the hardware's conversions.
        single = Bits.of(converted(scale, ir.F32Type.get(), Mode.TOWARD_ZERO))
        scale = (single >> FORMATS["f32"].fraction_bits).as_type(ir.Type.parse(_SCALE))
    flags = {name: each for name, each in ops.attributes(op).items() if name == "fastmath"}
    if op.name == "arith.scaling_extf":
        name, mode, is_wide = "arith.mulf", Mode.NEAREST_EVEN, str(element) == "f64"
    else:
        # These two have the range of f32, so a quotient that underflows in f32 would show in them.
        name, mode, is_wide = "arith.divf", Mode.of(op), name_of(source) == "f64" or str(element) in ("bf16", _SCALE)
    if mode not in (Mode.NEAREST_EVEN, Mode.NEAREST_AWAY):
        # A quotient that leaves the range must leave it in the mode's direction.
        flags["roundingmode"] = b.number(mode.value, 32)
    left, right = (converted(each, ir.F64Type.get() if is_wide else ir.F32Type.get()) for each in (source, scale))
    return [converted(b.value(name, left.type, left, right, **flags), element, mode)]


def min_and_max(clamp: Op) -> Value:
    source, low, high = ops.operands(clamp)
    capped = b.value("arith.minimumf", source.type, source, high, **ops.attributes(clamp))
    return b.value("arith.maximumf", source.type, capped, low, **ops.attributes(clamp))


def unclamped(op: Op) -> b.Values | None:
    """Min and max keep a NaN. Once widened, the op would pass for a clamp of f32, which may not."""
    return [min_and_max(op)] if op.name == "math.clampf" else None


def widened(op: Op, in_f32: Sequence[str]) -> b.Values | None:
    """Computes in a float so wide that rounding its result again changes nothing."""
    # The ops in the body of a gpu.all_reduce are widened one by one.
    if op.name in CONVERSIONS + MOVES or ops.children(op):
        return None
    operands, results = ops.operands(op), ops.results(op)
    if op.name == "arith.flush_denormals":
        return [_soft_float.flushed(operands[0])]
    too_narrow = (each for each in operands + results if _needs_widening(op, each, in_f32))
    small = next((b.element_type(each.type) for each in too_narrow), None)
    if small is None:
        return None
    if op.name == "math.isnormal":
        return [_soft_float.is_normal(operands[0])]
    if op.name in FROM_INTEGERS and _can_round_twice(operands[0], small):
        return [_soft_float.from_integer(operands[0], op.name == "arith.sitofp", small)]
    wide = ir.F64Type.get() if op.name in _FUSED else ir.F32Type.get()
    operands = [converted(each, wide) if b.element_type(each.type) == small else each for each in operands]
    kinds = [shaped_like(each.type, wide) if b.element_type(each.type) == small else each.type for each in results]
    computed = ops.results(ir.Operation.create(op.name, kinds, operands, ops.attributes(op), regions=len(op.regions)))
    pairs = zip(computed, results, strict=True)
    return [new if new.type == old.type else converted(new, small, Mode.of(op)) for new, old in pairs]


def _needs_widening(op: Op, value: Value, in_f32: Sequence[str]) -> bool:
    if is_narrow(value.type) or f"{op.name} {name_of(value)}" in in_f32:
        return True
    if not isinstance(b.element_type(value.type), ir.BF16Type):
        return False
    if op.name in FROM_INTEGERS:
        return _can_round_twice(ops.operands(op)[0], b.element_type(value.type))
    return op.name.startswith("math.") and op.name not in _FUSED


def _can_round_twice(whole: Value, element: Type) -> bool:
    """Whether an integer that f32 does not hold can be in the range of `element`."""
    is_long = b.bit_width(b.element_type(whole.type)) > _F32_PRECISION
    return is_long and str(element) in ("bf16", _SCALE)


def rounded(op: Op) -> b.Values | None:
    """Arithmetic that names a rounding mode."""
    if op.name in CONVERSIONS or "roundingmode" not in op.attributes:
        return None
    # LLVM does the fma of bf16 in f32, and so rounds twice.
    if Mode.of(op) is Mode.NEAREST_EVEN and (op.name, name_of(ops.result(op))) != ("math.fma", "bf16"):
        del op.attributes["roundingmode"]
        return None
    return [_soft_float.arithmetic(op.name, ops.operands(op), Mode.of(op))]


def through_f32(op: Op) -> b.Values | None:
    """Afterwards a narrow float is only ever extended to f32, and all rounding is done by arith.truncf."""
    if op.name not in CONVERSIONS:
        return None
    source, element = ops.operands(op)[0], b.element_type(ops.result(op).type)
    if op.name != "arith.convertf" and (not is_narrow(source.type) or isinstance(element, ir.F32Type)):
        return None
    return [converted(cast("arith.extf", source, ir.F32Type.get()), element, Mode.of(op))]
