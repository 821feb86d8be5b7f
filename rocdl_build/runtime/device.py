"""What kernels are launched on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy.typing as npt

from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import Job, Reply, Result, Runnable, RunSettings

R = TypeVar("R", bound=Result)
Array = npt.NDArray[Any]
Triple = tuple[int, int, int]


class RunJob(Protocol):
    """How the runtime reaches MLIR, which it does not import. Raises JobFailed."""

    def __call__(self, job: Job[R], /) -> Reply[R]: ...


@dataclass(frozen=True, eq=False)
class Buffer:
    """The stretch of this process's memory that one argument covers."""

    # For messages: "argument 0".
    name: str
    address: int
    size: int
    is_writable: bool = True
    # What it is the memory of, if that is an array. Its strides may leave gaps, which are not part of it.
    array: Array | None = None


@dataclass(frozen=True)
class Pointer:
    buffer: Buffer
    # Can lie outside the buffer, as for a memref with a static offset.
    address: int


# One parameter of a lowered function: a pointer into this process, or else its bytes.
Argument = bytes | Pointer


@dataclass(frozen=True)
class Launch:
    module: str
    function: str
    grid: Triple
    block: Triple
    # Bytes of dynamic LDS.
    lds: int = 0
    # The GPU that its arguments are on already, if any are.
    device: int | None = None


class Device(Protocol):
    """Every call has finished when it returns. A kernel's fault raises KernelFault."""

    def launch(self, launch: Launch, arguments: Sequence[Argument]) -> float:
        """Whatever the kernel writes to the arguments' buffers is there afterwards. Returns the seconds it took."""

    def launch_from_host(self, launch: Launch, arguments: Sequence[bytes]) -> None:
        """For host code, whose pointers are as the calls below gave them, or into plain host memory."""

    def allocate(self, size: int, is_shared_with_host: bool) -> int: ...
    def free(self, address: int) -> None: ...
    def copy(self, destination: int, source: int, size: int) -> None: ...
    def fill(self, address: int, element: bytes, count: int) -> None: ...
    def register(self, address: int, size: int) -> None: ...
    def unregister(self, address: int) -> None: ...

    def device_pointer(self, address: int) -> int:
        """Where kernels see registered host memory."""

    def take_warnings(self) -> list[Diagnostic]: ...
    def close(self) -> None: ...


def open_device(runnable: Runnable, settings: RunSettings, run_job: RunJob) -> Device:
    """Raises ConfigError if there is no such device."""
    if settings.on == "gpu":
        from rocdl_build.runtime.hip import HipDevice

        return HipDevice(runnable)
    from rocdl_build.runtime.sim import Simulator

    return Simulator(runnable, settings, run_job)


def buffers_of(arguments: Iterable[Argument]) -> list[Buffer]:
    return list(dict.fromkeys(argument.buffer for argument in arguments if isinstance(argument, Pointer)))


def overlapping(buffers: Iterable[Buffer]) -> list[tuple[range, list[Buffer]]]:
    """Separate stretches of addresses, each with the buffers that share it."""
    stretches: list[tuple[range, list[Buffer]]] = []
    for buffer in sorted(buffers, key=lambda buffer: buffer.address):
        end = buffer.address + buffer.size
        if stretches and buffer.address < stretches[-1][0].stop:
            stretch, members = stretches.pop()
            stretches.append((range(stretch.start, max(stretch.stop, end)), [*members, buffer]))
        else:
            stretches.append((range(buffer.address, end), [buffer]))
    return stretches
