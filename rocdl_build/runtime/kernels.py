"""One kernel's code objects for one target, ready to run."""

import operator
import warnings
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex

from rocdl_build.errors import ArgumentError, ConfigError, unknown
from rocdl_build.protocol import Runnable, RunSettings
from rocdl_build.runtime.arguments import Convention, pack
from rocdl_build.runtime.device import Launch, RunJob, Triple, open_device


class Kernels:
    """Comes from `load_kernels`, or is given to a test's `check`."""

    def __init__(self, runnable: Runnable, settings: RunSettings, run_job: RunJob) -> None:
        self._runnable, self._settings, self._run_job = runnable, settings, run_job
        self._device = open_device(runnable, settings, run_job)
        weakref.finalize(self, self._device.close)
        self.chip: str = runnable.chip
        self.wave_size: int = runnable.record.options["wave-size"]
        # What this variant was built with.
        self.params: Mapping[str, Any] = runnable.record.options | runnable.record.params

    def launch(
        self,
        name: str,
        /,
        *arguments: object,
        grid: int | Sequence[int] = 1,
        block: int | Sequence[int] = 1,
        lds: int = 0,
    ) -> float:
        """Runs a kernel function to its end, and returns the seconds that took. Raises KernelFault."""
        module, function = self._find(name)
        record = self._runnable.record
        types, convention = record.modules[module].signatures[function], Convention.of_kernels(record.options)
        slots = next(info.arguments for info in record.modules[module].kernels if info.name == function)
        packed = pack(name, types, arguments, convention, self._settings.on == "gpu", slots)
        device = packed.device_arrays[0].device if packed.device_arrays else None
        if not isinstance(lds, SupportsIndex):
            raise ArgumentError(f"lds is an integer, not {lds!r}")
        launch = Launch(module, function, _triple("grid", grid), _triple("block", block), operator.index(lds), device)
        seconds = self._device.launch(launch, packed.arguments)
        for copy_back in packed.copy_backs:
            copy_back()
        for warning in self._device.take_warnings():
            warnings.warn(str(warning), stacklevel=2)
        return seconds

    def call(self, name: str, /, *arguments: object) -> Any:
        """Runs a host function. Several results come as a tuple. Raises KernelFault."""
        from rocdl_build.runtime.host import call_function

        if not self._runnable.host_ir:
            message = "`call` needs the build's stage files and .rocdl-build/run, which this folder lacks; use `launch`"
            raise ConfigError(message, self._runnable.source)
        return call_function(self._runnable, self._settings, self._run_job, name, arguments)

    def _find(self, name: str) -> tuple[str, str]:
        modules = self._runnable.record.modules
        places = {
            f"{module}::{kernel.name}": (module, kernel.name)
            for module in modules
            for kernel in modules[module].kernels
        }
        matches = [full for full, (_, function) in places.items() if name in (full, function)]
        if len(matches) > 1:
            raise ArgumentError(f"several gpu modules have a kernel '{name}'; name one of {', '.join(matches)}")
        if not matches and name in self._runnable.record.functions:
            raise ArgumentError(f"'{name}' is a host function; use `call`")
        if not matches:
            raise ArgumentError(unknown("kernel function", name, [function for _, function in places.values()]))
        return places[matches[0]]


def _triple(what: str, given: int | Sequence[int]) -> Triple:
    try:
        sizes = [operator.index(size) for size in (given if isinstance(given, Sequence) else [given])]
    except TypeError:
        sizes = []
    if not 1 <= len(sizes) <= 3:
        raise ArgumentError(f"{what} is one to three integers, not {given!r}")
    x, y, z, *_ = *sizes, 1, 1
    return x, y, z
