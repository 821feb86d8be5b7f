"""Buffer resources: accesses that the hardware checks against a size."""

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.threads import Active, Threads
from rocdl_build.runtime.sim.values import Value


def load_through(threads: Threads, op: Instruction, pointer: Value, size: int, active: Active) -> Array:
    raise NotModelled("a load through a buffer resource")


def store_through(threads: Threads, op: Instruction, pointer: Value, data: Array, active: Active) -> None:
    raise NotModelled("a store through a buffer resource")


def checked_pointer(threads: Threads, pointer: Value, size: int, active: Active) -> tuple[Array, Active]:
    raise NotModelled("an atomic through a buffer resource")
