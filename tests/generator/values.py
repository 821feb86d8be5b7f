"""The generator's types, and their arithmetic in NumPy. A value is an array of threads by vector elements."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
INTEGERS = ["i1", "i4", "i8", "i16", "i24", "i32", "i32", "i48", "i64"]


@dataclass(frozen=True)
class Type:
    element: str
    # 0 for a scalar.
    length: int = 0

    def __str__(self):
        return f"vector<{self.length}x{self.element}>" if self.length else self.element

    @property
    def is_float(self):
        return self.element in FLOATS

    @property
    def bits(self):
        return int(self.element.lstrip("ibf"))

    def of(self, element):
        return Type(element, self.length)

    def fit(self, array):
        """Integers are held without sign in uint64, and floats in float64."""
        if self.is_float:
            with np.errstate(over="ignore"):
                return np.asarray(array, np.float64).astype(FLOATS[self.element]).astype(np.float64)
        return np.asarray(array).astype(np.uint64) & np.uint64(2**self.bits - 1)

    def signed(self, array):
        spare = 64 - self.bits
        return (array << np.uint64(spare)).view(np.int64) >> spare


I1, I8, I32, I64 = Type("i1"), Type("i8"), Type("i32"), Type("i64")


@dataclass(frozen=True)
class Value:
    name: str
    type: Type

    def __str__(self):
        return self.name


INTEGER_OPS = {
    "addi": lambda kind, a, b: a + b,
    "subi": lambda kind, a, b: a - b,
    "muli": lambda kind, a, b: a * b,
    "andi": lambda kind, a, b: a & b,
    "ori": lambda kind, a, b: a | b,
    "xori": lambda kind, a, b: a ^ b,
    "minui": lambda kind, a, b: np.minimum(a, b),
    "maxui": lambda kind, a, b: np.maximum(a, b),
    "minsi": lambda kind, a, b: np.minimum(kind.signed(a), kind.signed(b)),
    "maxsi": lambda kind, a, b: np.maximum(kind.signed(a), kind.signed(b)),
}
FLOAT_OPS = {
    "addf": lambda kind, a, b: a + b,
    "subf": lambda kind, a, b: a - b,
    "mulf": lambda kind, a, b: a * b,
    "minnumf": lambda kind, a, b: np.minimum(a, b),
    "maxnumf": lambda kind, a, b: np.maximum(a, b),
    "minimumf": lambda kind, a, b: np.minimum(a, b),
    "maximumf": lambda kind, a, b: np.maximum(a, b),
}
# Those whose result does not depend on the order, by their names in a reduction.
INTEGER_REDUCTIONS = {name: f"{name}i" for name in ("add", "mul", "and", "or", "xor")} | {
    name: name for name in ("minui", "maxui", "minsi", "maxsi")
}
FLOAT_REDUCTIONS = {name: name for name in FLOAT_OPS if name.startswith(("min", "max"))}


def combine(name, kind, left, right):
    return kind.fit((INTEGER_OPS | FLOAT_OPS)[name](kind, left, right))
