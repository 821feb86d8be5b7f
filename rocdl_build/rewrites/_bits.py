"""Builds integer arithmetic from Python expressions, on scalars and on vectors of any rank alike."""

from __future__ import annotations

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Type, Value

# In the order of arith.cmpi's numbering.
_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


def shaped_like(model: Type, element: Type) -> Type:
    return ir.VectorType.get(model.shape, element) if isinstance(model, ir.VectorType) else element


def splat(scalar: ir.Attribute, kind: Type) -> Value:
    """A constant, in every element if `kind` is a vector."""
    content = ir.DenseElementsAttr.get_splat(kind, scalar) if isinstance(kind, ir.VectorType) else scalar
    return b.value("arith.constant", kind, value=content)


def cast(name: str, source: Value, element: Type) -> Value:
    return b.value(name, shaped_like(source.type, element), source)


class Bits(msgspec.Struct, frozen=True):
    """An integer or index value. It has no sign, so `>>` brings in zeros. An i1 serves as a condition."""

    value: Value

    @classmethod
    def of(cls, source: Value) -> Bits:
        """The bits of an integer or a float."""
        element = b.element_type(source.type)
        if isinstance(element, ir.FloatType):
            return cls(cast("arith.bitcast", source, b.integer(element.width)))
        if isinstance(element, ir.IntegerType) and not element.is_signless:
            return cls(cast("builtin.unrealized_conversion_cast", source, b.integer(element.width)))
        return cls(source)

    def as_type(self, element: Type) -> Value:
        """The reverse of `of`. Bits that `element` has no room for are dropped."""
        fitted = self.resized(b.bit_width(element)).value
        if b.element_type(fitted.type) == element:
            return fitted
        is_float = isinstance(element, ir.FloatType)
        return cast("arith.bitcast" if is_float else "builtin.unrealized_conversion_cast", fitted, element)

    @property
    def width(self) -> int:
        return b.bit_width(b.element_type(self.value.type))

    def resized(self, width: int, is_signed: bool = False) -> Bits:
        if width == self.width:
            return self
        extend = "arith.extsi" if is_signed else "arith.extui"
        return Bits(cast(extend if width > self.width else "arith.trunci", self.value, b.integer(width)))

    def like(self, other: Bits | int) -> Bits:
        """Makes a number a constant of this type."""
        if isinstance(other, Bits):
            return other
        # As text, because the bindings take no more than 64 bits.
        scalar = ir.Attribute.parse(f"{other} : {b.element_type(self.value.type)}")
        return Bits(splat(scalar, self.value.type))

    def apply(self, name: str, other: Bits | int) -> Bits:
        """`name` is that of an arith op, such as "maxsi"."""
        return Bits(b.arith(name, self.value, self.like(other).value))

    def test(self, predicate: str, other: Bits | int) -> Bits:
        kind, number = shaped_like(self.value.type, b.integer(1)), b.number(_PREDICATES.index(predicate))
        return Bits(b.value("arith.cmpi", kind, self.value, self.like(other).value, predicate=number))

    def unless(self, condition: Bits, instead: Bits | int) -> Bits:
        return Bits(b.select(condition.value, self.like(instead).value, self.value))

    def leading_zeros(self) -> Bits:
        return Bits(b.value("math.ctlz", self.value.type, self.value))

    def __add__(self, other: Bits | int) -> Bits:
        return self.apply("addi", other)

    def __sub__(self, other: Bits | int) -> Bits:
        return self.apply("subi", other)

    def __mul__(self, other: Bits | int) -> Bits:
        return self.apply("muli", other)

    def __and__(self, other: Bits | int) -> Bits:
        return self.apply("andi", other)

    def __or__(self, other: Bits | int) -> Bits:
        return self.apply("ori", other)

    def __xor__(self, other: Bits | int) -> Bits:
        return self.apply("xori", other)

    def __lshift__(self, other: Bits | int) -> Bits:
        return self.apply("shli", other)

    def __rshift__(self, other: Bits | int) -> Bits:
        return self.apply("shrui", other)

    def __neg__(self) -> Bits:
        return self.like(0) - self

    def __invert__(self) -> Bits:
        return self ^ -1
