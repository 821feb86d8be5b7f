"""Spells an op's types and attributes as the templates of `data/chip-ops.toml` ask."""

import math
import re
import string
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.spec.chip_ops import single_spaced
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type


class SpeltType(msgspec.Struct, frozen=True):
    type: Type

    def __str__(self) -> str:
        """An integer's sign makes no other form."""
        return re.sub(r"(?<![a-wyz])[su](i\d)", r"\1", str(self.type))

    @property
    def element(self) -> "SpeltType":
        return SpeltType(b.element_type(self.type))

    @property
    def length(self) -> int:
        return math.prod(self.type.shape) if isinstance(self.type, ir.VectorType) else 1

    @property
    def element_bits(self) -> int:
        return SpeltType(self.type.element_type).bits if isinstance(self.type, ir.ShapedType) else self.bits

    @property
    def bits(self) -> int:
        if isinstance(self.type, ir.ComplexType):
            return 2 * b.bit_width(self.type.element_type)
        return self.length * b.bit_width(b.element_type(self.type), default=64)

    @property
    def kind(self) -> str:
        if isinstance(self.type, ir.ComplexType):
            return "complex number"
        if isinstance(self.type, ir.VectorType) and self.type.rank > 1:
            return "matrix"
        return "vector" if self.length > 1 else "scalar"


def number_in(op: Op, name: str) -> int | None:
    """An integer attribute without its sign, or 1 for a flag. None if the op lacks it."""
    if name not in op.attributes:
        return None
    attribute = op.attributes[name]
    return attribute.value % 2**32 if isinstance(attribute, ir.IntegerAttr) else 1


class _Speller(string.Formatter):
    def __init__(self, op: Op) -> None:
        self._op = op

    def get_value(self, key: int | str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> object:
        op = self._op
        if isinstance(key, int):
            return SpeltType(ops.operands(op)[key].type)
        if key == "result":
            return SpeltType(ops.result(op).type)
        if key not in op.attributes:
            return ""
        attribute = op.attributes[key]
        if isinstance(attribute, ir.UnitAttr):
            return key
        if isinstance(attribute, ir.TypeAttr):
            return SpeltType(attribute.value)
        return attribute.value if isinstance(attribute, ir.IntegerAttr) else b.enum_of(op, key)


def spelt(op: Op, template: str) -> str:
    return single_spaced(_Speller(op).format(template))
