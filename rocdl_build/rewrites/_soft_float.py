"""Conversions and arithmetic that round once, in any mode. They use integers, so no mode of the hardware matters."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._bits import Bits, cast, splat
from rocdl_build.rewrites._float_formats import FORMATS, Format, Mode, Specials
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Type, Value

_F32 = FORMATS["f32"]
_F32_NAN = 0x7FC00000
# Below that of any number, and of any product.
_EXPONENT_OF_ZERO = -(2**20)


class UnknownFormat(Exception):
    """Its text is the type's name."""


class _Number(msgspec.Struct, frozen=True):
    """significand * 2 ** exponent. Where bits have been lost, the lowest bit of the significand is set."""

    is_negative: Bits
    significand: Bits
    exponent: Bits


def format_of(kind: Type) -> Format:
    name = str(b.element_type(kind))
    if name not in FORMATS:
        raise UnknownFormat(name)
    return FORMATS[name]


def to_f32(source: Value) -> Value:
    """From a float of 8 bits or fewer, which is exact."""
    form, code, f32 = format_of(source.type), Bits.of(source).resized(32), ir.F32Type.get()
    magnitude = code & form.magnitude_mask
    bits = (magnitude << _F32.fraction_bits - form.fraction_bits) + (_F32.bias - form.bias << _F32.fraction_bits)
    if form.is_scale:
        # The least scale is a subnormal f32.
        bits = bits.unless(magnitude.test("eq", 0), 1 << _F32.fraction_bits - 1)
    else:
        steps = cast("arith.uitofp", magnitude.value, f32)
        step = splat(ir.FloatAttr.get(f32, 2.0 ** (1 - form.bias - form.fraction_bits)), steps.type)
        bits = bits.unless(magnitude.test("ult", 1 << form.fraction_bits), Bits.of(b.arith("mulf", steps, step)))
    if form.specials is Specials.NAN_FOR_MINUS_ZERO:
        bits = bits.unless(code.test("eq", form.overflow), _F32_NAN)
    elif form.specials is not Specials.NONE:
        bits = bits.unless(magnitude.test("ugt", form.largest), _F32_NAN)
    if form.specials is Specials.IEEE:
        bits = bits.unless(magnitude.test("eq", form.overflow), _F32.overflow)
    return (bits | code >> form.magnitude_bits << _F32.magnitude_bits).as_type(f32)


def narrowed(source: Value, element: Type, mode: Mode) -> Value:
    """From an IEEE float to a narrower float."""
    old, new = format_of(source.type), format_of(element)
    number = _decoded(source, _word_for(old.magnitude_bits + 1))
    magnitude = Bits.of(source) & old.magnitude_mask
    code = _encoded(number, new, mode)
    code = code.unless(magnitude.test("eq", old.overflow), _signed(code.like(new.overflow), number.is_negative, new))
    return code.unless(magnitude.test("ugt", old.overflow), _nan(code, number.is_negative, new)).as_type(element)


def from_integer(source: Value, is_signed: bool, element: Type) -> Value:
    whole = Bits(source)
    whole = whole.resized(_word_for(whole.width), is_signed)
    is_negative = whole.test("slt" if is_signed else "ult", 0)
    number = _Number(is_negative, whole.unless(is_negative, -whole), whole.like(0))
    return _encoded(number, format_of(element), Mode.NEAREST_EVEN).as_type(element)


def arithmetic(name: str, operands: Sequence[Value], mode: Mode) -> Value:
    """arith.addf, subf, mulf or divf, or math.fma, on IEEE floats."""
    kind = operands[0].type
    form = format_of(kind)
    # Room for a product, a carry, a sign and the bits that decide the rounding.
    width = _word_for(2 * (form.fraction_bits + 1) + 6)
    left, right, *addend = (_decoded(operand, width) for operand in operands)
    special = [(Bits.of(operand) & form.magnitude_mask).test("ugt", form.largest) for operand in operands]
    if name == "arith.addf":
        exact = _sum(left, right, mode)
    elif name == "arith.subf":
        exact = _sum(left, msgspec.structs.replace(right, is_negative=~right.is_negative), mode)
    elif name == "arith.mulf":
        exact = _product(left, right)
    elif name == "arith.divf":
        exact = _quotient(left, right)
        special.append(right.significand.test("eq", 0))
    else:
        exact = _sum(_product(left, right), addend[0], mode)
    # An infinity, a NaN or a division by zero leaves nothing to round, so there the plain op is right.
    rounded = _encoded(exact, form, mode).as_type(b.element_type(kind))
    plain = b.value(name, kind, *map(_never_subnormal, operands))
    return b.select(functools.reduce(operator.or_, special).value, plain, rounded)


def _never_subnormal(source: Value) -> Value:
    """A normal number of its sign stands in for one, which a kernel that flushes would take for zero."""
    form, code = format_of(source.type), Bits.of(source)
    normal = code | 1 << form.fraction_bits
    return code.unless(_is_subnormal(code & form.magnitude_mask, form), normal).as_type(b.element_type(source.type))


def _is_subnormal(magnitude: Bits, form: Format) -> Bits:
    return (magnitude - 1).test("ult", (1 << form.fraction_bits) - 1)


def flushed(source: Value) -> Value:
    """A subnormal becomes zero, and keeps its sign if the format's zero has one."""
    form, code = format_of(source.type), Bits.of(source)
    if form.is_scale:
        return source
    magnitude = code & form.magnitude_mask
    zero = 0 if form.specials is Specials.NAN_FOR_MINUS_ZERO else code ^ magnitude
    return code.unless(_is_subnormal(magnitude, form), zero).as_type(b.element_type(source.type))


def is_normal(source: Value) -> Value:
    form = format_of(source.type)
    magnitude = Bits.of(source) & form.magnitude_mask
    return (magnitude.test("uge", form.least_field << form.fraction_bits) & magnitude.test("ule", form.largest)).value


def _word_for(bits: int) -> int:
    return max(1 << (bits - 1).bit_length(), 32)


def _decoded(source: Value, width: int) -> _Number:
    form, code = format_of(source.type), Bits.of(source)
    magnitude = (code & form.magnitude_mask).resized(width)
    field = (magnitude >> form.fraction_bits).apply("maxui", 1)
    # That leaves the leading one of a normal number.
    significand = magnitude - (field - 1 << form.fraction_bits)
    return _Number(code.test("slt", 0), significand, field - (form.bias + form.fraction_bits))


def _normalised(number: _Number, headroom: int) -> _Number:
    """With exactly `headroom` zeros above its leading one."""
    shift = (number.significand | 1).leading_zeros() - headroom
    exponent = (number.exponent - shift).unless(number.significand.test("eq", 0), _EXPONENT_OF_ZERO)
    return _Number(number.is_negative, number.significand << shift, exponent)


def _shifted_right(significand: Bits, distance: Bits) -> Bits:
    distance = distance.apply("minui", significand.width - 1)
    kept = significand >> distance
    return kept | (kept << distance).test("ne", significand).resized(significand.width)


def _sum(left: _Number, right: _Number, mode: Mode) -> _Number:
    left, right = _normalised(left, 2), _normalised(right, 2)
    exponent = left.exponent.apply("maxsi", right.exponent)

    def term(number: _Number) -> Bits:
        aligned = _shifted_right(number.significand, exponent - number.exponent)
        return aligned.unless(number.is_negative, -aligned)

    total = term(left) + term(right)
    is_below = total.test("slt", 0)
    zero_sign = left.is_negative.apply("ori" if mode is Mode.DOWNWARD else "andi", right.is_negative)
    return _Number(is_below.unless(total.test("eq", 0), zero_sign), total.unless(is_below, -total), exponent)


def _product(left: _Number, right: _Number) -> _Number:
    is_negative = left.is_negative ^ right.is_negative
    return _Number(is_negative, left.significand * right.significand, left.exponent + right.exponent)


def _quotient(left: _Number, right: _Number) -> _Number:
    left, divisor = _normalised(left, 0), right.significand.apply("maxui", 1)
    whole = left.significand.apply("divui", divisor)
    is_inexact = (whole * divisor).test("ne", left.significand)
    is_negative = left.is_negative ^ right.is_negative
    return _Number(is_negative, whole | is_inexact.resized(whole.width), left.exponent - right.exponent)


def _encoded(number: _Number, form: Format, mode: Mode) -> Bits:
    number, width = _normalised(number, 0), number.significand.width
    unbounded = number.exponent + (width - 1 + form.bias)
    field = unbounded.apply("maxsi", form.least_field)
    # What stays, and two more bits: the half, and whether anything is below that.
    quarters = _shifted_right(number.significand, field - unbounded + (width - 3 - form.fraction_bits))
    kept = quarters + _increment(quarters, number.is_negative, mode) >> 2
    # The leading one adds itself to the field, and so does a carry.
    magnitude = (field.apply("minsi", 1 << form.exponent_bits) - 1 << form.fraction_bits) + kept
    if form.is_scale:
        magnitude = magnitude.unless(unbounded.test("slt", 0), 0)
    limit = _by_direction(magnitude, number.is_negative, mode, inward=form.largest, otherwise=form.overflow)
    magnitude = magnitude.apply("minui", limit)
    if not form.is_scale:
        return _signed(magnitude, number.is_negative, form)
    is_zero = number.significand.test("eq", 0)
    of_zero = form.overflow if mode in (Mode.NEAREST_EVEN, Mode.NEAREST_AWAY) else 0
    return _signed(magnitude, number.is_negative, form).unless(is_zero, of_zero)


def _increment(quarters: Bits, is_negative: Bits, mode: Mode) -> Bits:
    if mode is Mode.NEAREST_EVEN:
        return (quarters >> 2 & 1) + 1
    if mode is Mode.NEAREST_AWAY:
        return quarters.like(2)
    return _by_direction(quarters, is_negative, mode, inward=0, otherwise=3)


def _by_direction(model: Bits, is_negative: Bits, mode: Mode, inward: int, otherwise: int) -> Bits:
    """`inward` where the mode rounds a number of this sign toward zero."""
    if_positive = inward if mode in (Mode.TOWARD_ZERO, Mode.DOWNWARD) else otherwise
    if_negative = inward if mode in (Mode.TOWARD_ZERO, Mode.UPWARD) else otherwise
    return model.like(if_positive).unless(is_negative, if_negative)


def _signed(magnitude: Bits, is_negative: Bits, form: Format) -> Bits:
    if form.is_scale:
        return magnitude.unless(is_negative, form.overflow)
    if form.specials is Specials.NAN_FOR_MINUS_ZERO:
        is_negative &= magnitude.test("ne", 0)
    return magnitude | is_negative.resized(magnitude.width) << form.magnitude_bits


def _nan(model: Bits, is_negative: Bits, form: Format) -> Bits:
    if form.specials is Specials.NONE:
        # There is no right answer. This one, a zero of the other sign, is that of ml_dtypes.
        return _signed(model.like(0), ~is_negative, form)
    quiet = 1 << form.fraction_bits - 1 if form.specials is Specials.IEEE else 0
    return _signed(model.like(form.overflow | quiet), is_negative, form)
