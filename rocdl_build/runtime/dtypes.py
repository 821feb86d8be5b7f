"""NumPy's dtypes for MLIR's floats and narrow integers. ml_dtypes is slow to import, so only its own types load it."""

import functools
import importlib
import re
from typing import Any

import numpy as np

_IN_NUMPY = {"f16": np.float16, "f32": np.float32, "f64": np.float64}


def narrow_dtype(name: str) -> np.dtype[Any]:
    """By its name in ml_dtypes."""
    dtype: np.dtype[Any] = np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    return dtype


@functools.cache
def float_dtype(name: str) -> np.dtype[Any] | None:
    """By its name in MLIR; None if that is no such float."""
    if name in _IN_NUMPY:
        return np.dtype(_IN_NUMPY[name])
    if name == "bf16":
        return narrow_dtype("bfloat16")
    narrow = re.fullmatch(r"f(\d)(E\dM\d[A-Z0-9]*)", name)
    return narrow_dtype(f"float{narrow[1]}_{narrow[2].lower()}") if narrow else None


def float_limits(dtype: np.dtype[Any]) -> Any:
    return np.finfo(dtype) if dtype.type in _IN_NUMPY.values() else importlib.import_module("ml_dtypes").finfo(dtype)
