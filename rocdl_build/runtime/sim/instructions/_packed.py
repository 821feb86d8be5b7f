"""The numbers in a register, in the formats that instructions are named for."""

from typing import Any

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.dtypes import float_dtype, float_limits
from rocdl_build.runtime.sim import values
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.types import Type, integer
from rocdl_build.spec.chips import Chip

# MLIR's names for the formats, by the instructions' names.
_FORMATS = {
    "fp8_e4m3": "f8E4M3FN",
    "fp8_e5m2": "f8E5M2",
    "fp6_e2m3": "f6E2M3FN",
    "fp6_e3m2": "f6E3M2FN",
    "fp4_e2m1": "f4E2M1FN",
    "fp4": "f4E2M1FN",
}


def float_format(name: str, chip: Chip) -> np.dtype[Any]:
    """What "fp8" and "bf8" mean depends on the chip."""
    if name in ("fp8", "bf8"):
        if not chip.fp8:
            raise NotModelled(f"{name} for {chip.name}, which does not say which format that is")
        prefix = "f8E4M3" if name == "fp8" else "f8E5M2"
        name = next(each for each in chip.fp8 if each.startswith(prefix))
    if (dtype := float_dtype(_FORMATS.get(name, name))) is None:
        raise NotModelled(f"the format {name}")
    return dtype


def _fields(value: Array, kind: Type, bits: int) -> Array:
    return np.asarray(values.bitcast(value, kind, integer(bits, kind.size * 8 // bits)))


def floats_in(value: Array, kind: Type, dtype: np.dtype[Any]) -> Array:
    """A row of doubles for each row of the value, the lowest bits first."""
    return _fields(value, kind, float_limits(dtype).bits).view(dtype).astype(np.float64)


def integers_in(value: Array, kind: Type, bits: int, is_signed: bool) -> Array:
    fields = _fields(value, kind, bits)
    return (values.signed(fields, integer(bits)) if is_signed else fields).astype(np.int64)
