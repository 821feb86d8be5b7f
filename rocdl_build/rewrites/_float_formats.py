"""How floats are encoded, and the ways to round to them."""

import enum

import msgspec

from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op


class Mode(enum.Enum):
    """Numbered as in the `roundingmode` attribute."""

    NEAREST_EVEN = 0
    DOWNWARD = 1
    UPWARD = 2
    TOWARD_ZERO = 3
    NEAREST_AWAY = 4

    @classmethod
    def of(cls, op: Op) -> "Mode":
        return cls(ops.integer_attribute(op, "roundingmode", cls.NEAREST_EVEN.value))


class Specials(enum.Enum):
    """Which codes are not finite numbers."""

    # The highest exponent holds the infinities and the NaNs.
    IEEE = enum.auto()
    # The highest magnitude is NaN.
    NAN_AT_TOP = enum.auto()
    # The code of negative zero is NaN.
    NAN_FOR_MINUS_ZERO = enum.auto()
    NONE = enum.auto()


class Format(msgspec.Struct, frozen=True):
    exponent_bits: int
    fraction_bits: int
    bias: int
    specials: Specials

    @property
    def is_scale(self) -> bool:
        """It holds powers of two only: there is no sign, no zero and no subnormal."""
        return self.fraction_bits == 0

    @property
    def magnitude_bits(self) -> int:
        return self.exponent_bits + self.fraction_bits

    @property
    def magnitude_mask(self) -> int:
        return (1 << self.magnitude_bits) - 1

    @property
    def least_field(self) -> int:
        """The exponent field of the least normal number."""
        return 0 if self.is_scale else 1

    @property
    def largest(self) -> int:
        """The code of the largest finite number."""
        reserved = {Specials.IEEE: 1 << self.fraction_bits, Specials.NAN_AT_TOP: 1}
        return self.magnitude_mask - reserved.get(self.specials, 0)

    @property
    def overflow(self) -> int:
        """The code for what is too large: infinity, or else NaN, or else the largest number."""
        return self.largest if self.specials is Specials.NONE else self.largest + 1


FORMATS = {
    "f64": Format(11, 52, 1023, Specials.IEEE),
    "f32": Format(8, 23, 127, Specials.IEEE),
    "f16": Format(5, 10, 15, Specials.IEEE),
    "bf16": Format(8, 7, 127, Specials.IEEE),
    "f8E5M2": Format(5, 2, 15, Specials.IEEE),
    "f8E4M3": Format(4, 3, 7, Specials.IEEE),
    "f8E3M4": Format(3, 4, 3, Specials.IEEE),
    "f8E4M3FN": Format(4, 3, 7, Specials.NAN_AT_TOP),
    "f8E8M0FNU": Format(8, 0, 127, Specials.NAN_AT_TOP),
    "f8E5M2FNUZ": Format(5, 2, 16, Specials.NAN_FOR_MINUS_ZERO),
    "f8E4M3FNUZ": Format(4, 3, 8, Specials.NAN_FOR_MINUS_ZERO),
    "f8E4M3B11FNUZ": Format(4, 3, 11, Specials.NAN_FOR_MINUS_ZERO),
    "f6E3M2FN": Format(3, 2, 3, Specials.NONE),
    "f6E2M3FN": Format(2, 3, 1, Specials.NONE),
    "f4E2M1FN": Format(2, 1, 1, Specials.NONE),
}
