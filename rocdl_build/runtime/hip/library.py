"""Finds and loads the HIP runtime."""

import ctypes
import os

from rocdl_build.errors import ConfigError
from rocdl_build.runtime.hip.api import Hip

LIBRARY_VARIABLE = "ROCDL_BUILD_HIP_LIBRARY"
_USUAL_ROCM = "/opt/rocm"
# The name without a version comes only with the development package.
_NAMES = ("libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5")


def load_hip() -> Hip:
    """Raises ConfigError."""
    if named := os.environ.get(LIBRARY_VARIABLE):
        try:
            return Hip(ctypes.CDLL(named))
        except (OSError, AttributeError) as error:
            raise ConfigError(f"{LIBRARY_VARIABLE} names no usable HIP runtime: {error}") from None
    rocm = os.environ.get("ROCM_PATH")
    for candidate in [*(_below(rocm) if rocm else ()), *_NAMES, *_below(_USUAL_ROCM)]:
        try:
            return Hip(ctypes.CDLL(candidate))
        except (OSError, AttributeError) as error:
            if not _is_absent(candidate, error):
                raise ConfigError(f"the HIP runtime {candidate} cannot be used: {error}") from None
    searched = f"under ROCM_PATH ({rocm}), " if rocm else ""
    raise ConfigError(
        f"running on a GPU needs the HIP runtime, and there is no {_NAMES[0]} {searched}on the loader's path or under "
        f"{_USUAL_ROCM}; install ROCm, or set ROCM_PATH or {LIBRARY_VARIABLE}"
    )


def _below(rocm: str) -> list[str]:
    return [os.path.join(rocm, folder, name) for folder in ("lib", "lib64") for name in _NAMES]


def _is_absent(candidate: str, error: Exception) -> bool:
    """The loader's message starts with what it could not find, or else with the path of what it could not use."""
    return str(error).startswith(f"{candidate}: ") and not os.path.exists(candidate)
