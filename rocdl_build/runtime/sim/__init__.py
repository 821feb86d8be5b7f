"""Runs the module that goes to the back end, with one NumPy array for each value across all threads."""

from rocdl_build.runtime.sim.simulator import Simulator

__all__ = ["Simulator"]
