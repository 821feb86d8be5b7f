"""The device library's math, and LLVM's. It is worked out in f64, so its last bits can differ from a GPU's."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.instructions._rounding import fused_multiply_add, rounded
from rocdl_build.runtime.sim.instructions.floats import max_number, min_number
from rocdl_build.runtime.sim.threads import Threads
from rocdl_build.runtime.sim.values import signed


def _round_away(value: Array) -> Array:
    whole = np.trunc(value)
    return np.where(np.abs(value - whole) >= 0.5, whole + np.sign(value), whole)


def _of_scalars(function: Callable[[float], float]) -> Callable[[Array], Array]:
    return np.vectorize(function, otypes=[np.float64])


_SAME_AS_NUMPY = """cbrt ceil copysign cos cosh exp exp2 expm1 fabs floor fmod hypot log log10 log1p log2 rint sin sinh
sqrt tan tanh trunc"""
_FUNCTIONS: dict[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in _SAME_AS_NUMPY.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")},
    "erf": _of_scalars(math.erf),
    "erfc": _of_scalars(math.erfc),
    "exp10": lambda value: 10.0**value,
    "fmax": max_number,
    "fmin": min_number,
    "ldexp": np.ldexp,
    "nearbyint": np.rint,
    "pow": np.power,
    "powi": np.power,
    "pown": np.power,
    "rcp": np.reciprocal,
    "round": _round_away,
    "roundeven": np.rint,
    "rsq": lambda value: 1 / np.sqrt(value),
    "rsqrt": lambda value: 1 / np.sqrt(value),
}
_TESTS: dict[str, Callable[[Array], Array]] = {
    "isnan": np.isnan,
    "isinf": np.isinf,
    "isfinite": np.isfinite,
    "signbit": np.signbit,
}
# The chip's own sin and cos take turns, not radians, and are left out.
_INSTRUCTIONS = ("exp", "exp2", "rcp", "rsq", "sqrt", "tanh")


def _evaluate(name: str, op: Instruction, operands: Sequence[Array]) -> Array:
    wide = [
        operand.astype(np.float64) if kind.kind == "float" else signed(operand, kind).astype(np.int64)
        for operand, kind in zip(operands, op.types, strict=True)
    ]
    # powi takes one exponent for a whole vector.
    wide = [operand[:, None] if operand.ndim < wide[0].ndim else operand for operand in wide]
    return rounded(_FUNCTIONS[name](*wide), op.type.dtype)


@models(*(f"llvm.intr.{name}" for name in _FUNCTIONS if name not in ("fabs", "copysign")))
@models(*(f"rocdl.{name}" for name in _INSTRUCTIONS))
def intrinsic(threads: Threads, op: Instruction, *operands: Array) -> Array:
    return _evaluate(op.name.rpartition(".")[2], op, operands)


@models("__ocml_*_f16", "__ocml_*_f32", "__ocml_*_f64")
def library_call(threads: Threads, op: Instruction, *operands: Array) -> Array:
    name = op.name.removeprefix("__ocml_").removeprefix("native_")[: -len("_f32")]
    if name in _TESTS:
        return _TESTS[name](operands[0]).astype(op.type.dtype)
    if name == "fma":
        return fused_multiply_add(*operands)
    if name not in _FUNCTIONS:
        raise NotModelled(f"the function '{op.name}'")
    return _evaluate(name, op, operands)
