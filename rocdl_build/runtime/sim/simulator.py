"""The simulator as a device. Its device memory is memory of this process."""

import collections
import ctypes
import functools
import time
from collections.abc import Sequence

import msgspec
import numpy as np

from rocdl_build.errors import ArgumentError, Diagnostic, KernelFault, Severity
from rocdl_build.places import place_in_source
from rocdl_build.protocol import ExportJob, Place, Runnable, RunSettings
from rocdl_build.runtime import launches, program
from rocdl_build.runtime.device import Argument, Array, Buffer, Launch, RunJob
from rocdl_build.runtime.sim import host_arguments, values
from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.grid import run_grid
from rocdl_build.runtime.sim.interpreter import Stopped
from rocdl_build.runtime.sim.loaded import LoadedModule
from rocdl_build.runtime.sim.memory import Region
from rocdl_build.runtime.sim.threads import Dispatch
from rocdl_build.spec.chips import chip_table

# As hipMalloc's.
_ALIGNMENT = 256
_FREED_KEPT = 16
_KNOWN_SIZES = {
    "block": ("rocdl.reqd_work_group_size", "gpu.known_block_size"),
    "grid": ("gpu.known_grid_size",),
}


class Simulator:
    def __init__(self, runnable: Runnable, settings: RunSettings, run_job: RunJob) -> None:
        self._runnable, self._settings, self._run_job = runnable, settings, run_job
        self._allocated: dict[int, Array] = {}
        # What kernels may touch, by address: allocated or registered.
        self._known: dict[int, Buffer] = {}
        # Freed memory stays for a while, so that a kernel which still uses it is found and harms nothing.
        self._freed: collections.deque[Array] = collections.deque(maxlen=_FREED_KEPT)
        self._warnings: list[Diagnostic] = []

    @functools.cached_property
    def _modules(self) -> dict[str, LoadedModule]:
        reply = self._run_job(ExportJob(self._runnable.device_ir))
        modules = msgspec.msgpack.decode(reply.blobs[reply.result.modules], type=dict[str, program.Module])
        return {name: LoadedModule(module) for name, module in modules.items()}

    def launch(self, launch: Launch, arguments: Sequence[Argument]) -> float:
        self._check(launch, len(arguments))
        started = time.perf_counter()
        self._run(launch, arguments, ())
        return time.perf_counter() - started

    def launch_from_host(self, launch: Launch, arguments: Sequence[bytes]) -> None:
        self._check(launch, len(arguments))
        known = list(self._known.values())
        function = self._modules[launch.module].functions[launch.function].function
        given, unregistered = host_arguments.with_buffers(self._runnable, launch, function, arguments, known)
        regions = self._run(launch, given, known if host_arguments.loads_pointers(function) else ())
        for buffer in unregistered:
            if place := regions[buffer].touched_at:
                if any(0 <= buffer.address - data.ctypes.data < len(data) for data in self._freed):
                    message = f"kernel '{launch.function}' touches memory that gpu.dealloc has freed ({buffer.name})"
                    raise KernelFault(self._diagnostic("error", message, place))
                message = (
                    f"kernel '{launch.function}' touches host memory that was never registered ({buffer.name}); "
                    "a GPU may fault there, so use gpu.host_register or gpu.alloc"
                )
                if (warning := self._diagnostic("warning", message, place)) not in self._warnings:
                    self._warnings.append(warning)

    def _check(self, launch: Launch, argument_count: int) -> None:
        function = self._modules[launch.module].functions[launch.function].function
        problem = launches.launch_problem(self._runnable, launch)
        for what, given in (("block", launch.block), ("grid", launch.grid)):
            for name in _KNOWN_SIZES[what]:
                if isinstance(known := function.attributes.get(name), list) and tuple(known) != given:
                    problem = f"it was compiled for the {what} {tuple(known)} alone"
        if problem:
            place = self._diagnostic("error", "", function.place)
            raise launches.forbidden(launch, problem, place.file, place.line, place.column)
        if argument_count != (count := len(function.blocks[0].arguments)):
            raise ArgumentError(
                f"'{launch.function}' was lowered to {count} parameters, and the options give {argument_count}; "
                "the pipeline must set the calling convention through those options"
            )

    def _run(self, launch: Launch, arguments: Sequence[Argument], others: Sequence[Buffer]) -> dict[Buffer, Region]:
        module, info = self._modules[launch.module], launches.kernel_info(self._runnable, launch)
        chip = chip_table()[self._runnable.chip]
        dispatch = Dispatch(launch, chip, info.wave_size, self._settings, info.scratch, self._show_place)
        try:
            with np.errstate(all="ignore"):
                return run_grid(dispatch, module, arguments, others)
        except Stopped as stop:
            raise KernelFault(self._diagnostic("error", str(stop), stop.place, stop.notes)) from None
        except NotModelled as error:
            place = module.functions[launch.function].function.place
            raise KernelFault(self._diagnostic("error", f"the simulator does not model {error}", place)) from None

    def _diagnostic(self, severity: Severity, message: str, place: Place, notes: tuple[str, ...] = ()) -> Diagnostic:
        item = Diagnostic(severity, message, *place, notes=notes, targets=(self._runnable.target,))
        return place_in_source([item], self._runnable.source, self._runnable.places, self._runnable.libraries)[0]

    def _show_place(self, place: Place) -> str:
        item = self._diagnostic("error", "", place)
        return f"{item.file}:{item.line}"

    def allocate(self, size: int, is_shared_with_host: bool) -> int:
        data = values.garbage_bytes(size + _ALIGNMENT)
        address = int(data.ctypes.data + -data.ctypes.data % _ALIGNMENT)
        self._allocated[address] = data
        self.register(address, size)
        return address

    def free(self, address: int) -> None:
        if not address:
            return
        if address not in self._allocated:
            raise self._host_fault("gpu.dealloc of memory that gpu.alloc did not give, or that was freed already")
        self._freed.append(self._allocated.pop(address))
        self.unregister(address)

    def copy(self, destination: int, source: int, size: int) -> None:
        for address in (destination, source):
            self._check_within_allocation("gpu.memcpy", address, size)
        ctypes.memmove(destination, source, size)

    def fill(self, address: int, element: bytes, count: int) -> None:
        self._check_within_allocation("gpu.memset", address, len(element) * count)
        ctypes.memmove(address, element * count, len(element) * count)

    def _check_within_allocation(self, op: str, address: int, size: int) -> None:
        for buffer in map(self._known.__getitem__, self._allocated):
            if 0 <= (offset := address - buffer.address) < buffer.size < offset + size:
                raise self._host_fault(f"{op} of {size} bytes at offset {offset} of an allocation of {buffer.size}")

    def _host_fault(self, message: str) -> KernelFault:
        return KernelFault(Diagnostic("error", message, self._runnable.source, targets=(self._runnable.target,)))

    def register(self, address: int, size: int) -> None:
        self._known[address] = Buffer("a buffer", address, size)

    def unregister(self, address: int) -> None:
        if address not in self._allocated:
            self._known.pop(address, None)

    def device_pointer(self, address: int) -> int:
        return address

    def take_warnings(self) -> list[Diagnostic]:
        warnings, self._warnings = self._warnings, []
        return warnings

    def close(self) -> None:
        self._allocated.clear()
        self._freed.clear()
        self._known.clear()
