"""A real GPU, through the HIP runtime."""

from rocdl_build.runtime.hip.choice import target_for_device
from rocdl_build.runtime.hip.device import HipDevice

__all__ = ["HipDevice", "target_for_device"]
