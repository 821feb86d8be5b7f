"""Runs one target's code objects on a GPU."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from rocdl_build.errors import ArgumentError, ConfigError, Diagnostic, KernelFault
from rocdl_build.protocol import Runnable
from rocdl_build.runtime.device import Argument, Launch, Pointer, buffers_of
from rocdl_build.runtime.hip.api import CONSTANTS, HipError
from rocdl_build.runtime.hip.choice import choose_device, mismatch
from rocdl_build.runtime.hip.library import load_hip
from rocdl_build.runtime.hip.staging import Staging
from rocdl_build.runtime.launches import forbidden, kernel_info, launch_problem

# How many elements `fill` writes with one copy.
_FILL_STEP = 2**20


class HipDevice:
    """Implements `Device`."""

    def __init__(self, runnable: Runnable) -> None:
        """Raises ConfigError."""
        self._runnable = runnable
        self._hip = load_hip()
        self._ordinal = choose_device(self._hip, runnable.target)
        # By device and name. Another device gets its own once an array on it is passed.
        self._modules: dict[tuple[int, str], int] = {}
        # What host code has yet to give back.
        self._allocated: set[int] = set()
        self._registered: set[int] = set()
        try:
            for name in runnable.code_objects:
                self._load(self._ordinal, name)
        except ConfigError:
            self.close()
            raise

    def launch(self, launch: Launch, arguments: Sequence[Argument]) -> float:
        if problem := launch_problem(self._runnable, launch):
            raise forbidden(launch, problem, self._runnable.source)
        ordinal = self._ordinal if launch.device is None else launch.device
        if (ordinal, launch.module) not in self._modules:
            self._require_fit(ordinal, launch)
            self._load(ordinal, launch.module)
        with self._attempt(f"'{launch.function}'", ordinal), ExitStack() as cleanup:
            staging = Staging(self._hip, buffers_of(arguments), cleanup)
            values = [staging.device_pointer(item) if isinstance(item, Pointer) else item for item in arguments]
            seconds = self._dispatch(
                launch, self._modules[ordinal, launch.module], self._lay_out(launch, values), cleanup
            )
            staging.copy_back()
        return seconds

    def launch_from_host(self, launch: Launch, arguments: Sequence[bytes]) -> None:
        self.launch(launch, arguments)

    def allocate(self, size: int, is_shared_with_host: bool) -> int:
        # HIP gives no address for an empty allocation.
        size = max(size, 1)
        with self._attempt(f"allocating {size} bytes"):
            if is_shared_with_host:
                address: int = self._hip.get("hipMallocManaged", size, CONSTANTS["hipMemAttachGlobal"])
            else:
                address = self._hip.get("hipMalloc", size)
        self._allocated.add(address)
        return address

    def free(self, address: int) -> None:
        with self._attempt("freeing memory"):
            self._hip.call("hipFree", address)
        self._allocated.discard(address)

    def copy(self, destination: int, source: int, size: int) -> None:
        with self._attempt(f"copying {size} bytes"):
            self._hip.copy(destination, source, size)
            self._hip.call("hipDeviceSynchronize")  # a copy within the device may still be under way

    def fill(self, address: int, element: bytes, count: int) -> None:
        # HIP's memsets take only some sizes of element, and no plain host memory.
        pattern = ctypes.create_string_buffer(element * min(count, _FILL_STEP))
        with self._attempt(f"filling {count} elements"):
            for done in range(0, count, _FILL_STEP):
                size = min(count - done, _FILL_STEP) * len(element)
                self._hip.copy(address + done * len(element), ctypes.addressof(pattern), size)

    def register(self, address: int, size: int) -> None:
        # Programs free memory that is still registered, and malloc then hands out the same address again.
        self.unregister(address)
        if size:
            with self._attempt(f"registering {size} bytes of host memory"):
                self._hip.call("hipHostRegister", address, size, CONSTANTS["hipHostRegisterMapped"])
            self._registered.add(address)

    def unregister(self, address: int) -> None:
        if address in self._registered:
            with self._attempt("unregistering host memory"):
                self._hip.call("hipHostUnregister", address)
            self._registered.remove(address)

    def device_pointer(self, address: int) -> int:
        with self._attempt("finding registered host memory"):
            return int(self._hip.get("hipHostGetDevicePointer", address, 0))

    def take_warnings(self) -> list[Diagnostic]:
        """Hardware gives none."""
        return []

    def close(self) -> None:
        with suppress(HipError), self._hip.on_device(self._ordinal):
            while self._registered:
                self._hip.release("hipHostUnregister", self._registered.pop())
            while self._allocated:
                self._hip.release("hipFree", self._allocated.pop())
            while self._modules:
                self._hip.release("hipModuleUnload", self._modules.popitem()[1])

    def _require_fit(self, ordinal: int, launch: Launch) -> None:
        with self._attempt("listing the devices"):
            device = dict(enumerate(self._hip.device_targets())).get(ordinal, "unknown to HIP")
        if mismatch(self._runnable.target, device):
            place = f"the arrays of '{launch.function}' are on device {ordinal}, which is {device}"
            raise ArgumentError(f"{place}, and these kernels are for {self._runnable.target}")

    def _load(self, ordinal: int, module: str) -> None:
        try:
            with self._hip.on_device(ordinal):
                self._modules[ordinal, module] = self._hip.get("hipModuleLoadData", self._runnable.code_objects[module])
        except HipError as error:
            raise self._refused(module, error) from None

    @contextmanager
    def _attempt(self, what: str, ordinal: int | None = None) -> Iterator[None]:
        try:
            with self._hip.on_device(self._ordinal if ordinal is None else ordinal):
                yield
        except HipError as error:
            message = f"{what} failed on the GPU: {error}"
            raise KernelFault(Diagnostic("error", message, self._runnable.source)) from None

    def _refused(self, module: str, error: HipError) -> ConfigError:
        message = f"the HIP runtime cannot load gpu module '{module}' for {self._runnable.target}: {error}"
        if str(self._runnable.record.options.get("abi")) == "600":
            message += "; with a ROCm older than 6.3, build with abi = 500"
        return ConfigError(message, self._runnable.source)

    def _lay_out(self, launch: Launch, values: Sequence[bytes]) -> bytearray:
        """The kernel's own arguments. HIP adds the hidden ones."""
        slots = kernel_info(self._runnable, launch).arguments
        if len(values) != len(slots) or any(len(value) > slot.size for value, slot in zip(values, slots, strict=True)):
            raise ArgumentError(
                f"the code object's '{launch.function}' takes parameters of {[slot.size for slot in slots]} bytes, "
                f"and its arguments come to {[len(value) for value in values]}",
                self._runnable.source,
            )
        segment = bytearray(max((slot.offset + slot.size for slot in slots), default=0))
        for value, slot in zip(values, slots, strict=True):
            segment[slot.offset : slot.offset + len(value)] = value
        return segment

    def _dispatch(self, launch: Launch, module: int, segment: bytearray, cleanup: ExitStack) -> float:
        hip = self._hip
        function = hip.get("hipModuleGetFunction", module, launch.function.encode())
        arguments, size = ctypes.create_string_buffer(bytes(segment)), ctypes.c_size_t(len(segment))
        extra = (ctypes.c_void_p * 5)(
            CONSTANTS["HIP_LAUNCH_PARAM_BUFFER_POINTER"],
            ctypes.addressof(arguments),
            CONSTANTS["HIP_LAUNCH_PARAM_BUFFER_SIZE"],
            ctypes.addressof(size),
            CONSTANTS["HIP_LAUNCH_PARAM_END"],
        )
        start, stop = self._event(cleanup), self._event(cleanup)
        hip.call("hipEventRecord", start, None)
        hip.call("hipModuleLaunchKernel", function, *launch.grid, *launch.block, launch.lds, None, None, extra)
        hip.call("hipEventRecord", stop, None)
        hip.call("hipDeviceSynchronize")
        milliseconds: float = hip.get("hipEventElapsedTime", start, stop)
        return milliseconds / 1000

    def _event(self, cleanup: ExitStack) -> int:
        event: int = self._hip.get("hipEventCreate")
        cleanup.callback(self._hip.release, "hipEventDestroy", event)
        return event
