"""The numbers in a register, in the formats that instructions are named for."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim import values
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.types import FLOATS, Type, integer
from rocdl_build.spec.chips import Chip

_FP8 = {
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
}
_FOR_ANY_CHIP = FLOATS | {
    "fp8_e4m3": ml_dtypes.float8_e4m3fn,
    "fp8_e5m2": ml_dtypes.float8_e5m2,
    "fp6_e2m3": ml_dtypes.float6_e2m3fn,
    "fp6_e3m2": ml_dtypes.float6_e3m2fn,
    "fp4_e2m1": ml_dtypes.float4_e2m1fn,
    "fp4": ml_dtypes.float4_e2m1fn,
}
float_limits: Callable[[np.dtype[Any]], Any] = ml_dtypes.finfo


def float_format(name: str, chip: Chip) -> np.dtype[Any]:
    """What "fp8" and "bf8" mean depends on the chip."""
    if name in ("fp8", "bf8"):
        if not chip.fp8:
            raise NotModelled(f"{name} for {chip.name}, which does not say which format that is")
        prefix = "f8E4M3" if name == "fp8" else "f8E5M2"
        scalar: type[np.generic] = next(_FP8[each] for each in chip.fp8 if each.startswith(prefix))
    else:
        scalar = _FOR_ANY_CHIP[name]
    return np.dtype(scalar)


def _fields(value: Array, kind: Type, bits: int) -> Array:
    return np.asarray(values.bitcast(value, kind, integer(bits, kind.size * 8 // bits)))


def floats_in(value: Array, kind: Type, dtype: np.dtype[Any]) -> Array:
    """A row of doubles for each row of the value, the lowest bits first."""
    return _fields(value, kind, float_limits(dtype).bits).view(dtype).astype(np.float64)


def integers_in(value: Array, kind: Type, bits: int, is_signed: bool) -> Array:
    fields = _fields(value, kind, bits)
    return (values.signed(fields, integer(bits)) if is_signed else fields).astype(np.int64)
