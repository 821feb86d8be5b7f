"""A real GPU, through the HIP runtime."""

from rocdl_build.runtime.hip.device import HipDevice

__all__ = ["HipDevice"]
