"""The `mgpu*` functions of MLIR's ROCm runtime, on top of a device."""

import ctypes
import itertools
import math
import re
from collections.abc import Callable

from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import Runnable
from rocdl_build.runtime.arguments import Convention
from rocdl_build.runtime.device import Device, Launch
from rocdl_build.runtime.launches import kernel_info
from rocdl_build.worker.host.native import I8, I16, I32, I64, POINTER, MemRef, Supplied, words_at
from rocdl_build.worker.host.reporting import Fault
from rocdl_build.worker.host.streams import Streams

_TRIPLE = (I64, I64, I64)


class GpuRuntime:
    def __init__(self, runnable: Runnable, device: Device, warn: Callable[[Diagnostic], None]) -> None:
        self._runnable, self._device, self._warn = runnable, device, warn
        # A kernel's handle is its position here, plus one.
        self._kernels = [
            (name, kernel.name) for name, module in runnable.record.modules.items() for kernel in module.kernels
        ]
        self._allocations: dict[int, range] = {}
        self._arguments: list[range] = []
        self._streams = Streams()

    def functions(self) -> dict[str, Supplied]:
        unranked = (I64, POINTER, I64)
        # The first parameter is hidden: it says where a struct is returned.
        device_memref = Supplied(self._device_memref, (POINTER, POINTER, POINTER, *_TRIPLE), POINTER)
        return self._streams.functions() | {
            # The JIT puts each module's name in place of its code object, and that serves as its handle.
            "mgpuModuleLoad": Supplied(lambda name, size: name, (POINTER, I64), POINTER),
            "mgpuModuleLoadJIT": _refused("mgpuModuleLoadJIT: HIP cannot load assembly"),
            "mgpuModuleUnload": _ignored(POINTER),
            "mgpuModuleGetFunction": Supplied(self._find_kernel, (ctypes.c_char_p, ctypes.c_char_p), POINTER),
            "mgpuLaunchKernel": Supplied(
                self._launch, (POINTER, *_TRIPLE, *_TRIPLE, I32, POINTER, POINTER, POINTER, I64)
            ),
            "mgpuLaunchKernelCooperative": Supplied(
                self._launch_cooperative, (POINTER, *_TRIPLE, *_TRIPLE, *_TRIPLE, I32, POINTER, POINTER, POINTER)
            ),
            "mgpuLaunchClusterKernel": _refused("a launch has clusters, which MLIR's ROCm runtime lacks"),
            "mgpuMemAlloc": Supplied(self._allocate, (I64, POINTER, I8), POINTER),
            "mgpuMemFree": Supplied(self._free, (POINTER, POINTER)),
            "mgpuMemcpy": Supplied(self._copy, (POINTER, POINTER, I64, POINTER)),
            "mgpuMemset16": self._memset(I16),
            "mgpuMemset32": self._memset(ctypes.c_uint32),
            "mgpuMemHostRegister": Supplied(self._register, (POINTER, I64)),
            "mgpuMemHostUnregister": Supplied(self._unregister, (POINTER,)),
            "mgpuMemHostRegisterMemRef": Supplied(self._register_memref, unranked),
            "mgpuMemHostUnregisterMemRef": Supplied(self._unregister_memref, unranked),
            "mgpuMemGetDeviceMemRef1dFloat": device_memref,
            "mgpuMemGetDeviceMemRef1dInt32": device_memref,
            "mgpuSetDefaultDevice": Supplied(_set_default_device, (I32,)),
        }

    def register_argument(self, address: int, size: int) -> None:
        """For the whole call, whatever the function itself registers or unregisters there."""
        if size:
            self._device.register(address, size)
            self._arguments.append(range(address, address + size))

    def fetch(self, address: int, size: int) -> bytes:
        """Reads host memory or the device's."""
        if not any(address in allocation for allocation in self._allocations.values()):
            return ctypes.string_at(address, size)
        copy = ctypes.create_string_buffer(size)
        self._device.copy(ctypes.addressof(copy), address, size)
        return copy.raw

    def _find_kernel(self, module: bytes, name: bytes) -> int:
        kernel = (module.decode("utf-8", "replace"), name.decode("utf-8", "replace"))
        if kernel not in self._kernels:
            raise Fault(f"the kernel '{kernel[1]}' is launched from a binary that this build did not make")
        return self._kernels.index(kernel) + 1

    def _launch(self, handle: int, *rest: int) -> None:
        *sizes, lds, stream, parameters, _extra, count = rest
        self._streams.check("mgpuLaunchKernel", stream)
        self._run_kernel(handle, sizes, lds, parameters, count)

    def _launch_cooperative(self, handle: int, *rest: int) -> None:
        *sizes, lds, stream, parameters, _extra = rest
        self._streams.check("mgpuLaunchKernelCooperative", stream)
        grid, cluster, block = sizes[:3], sizes[3:6], sizes[6:]
        if any(cluster):
            raise Fault("a launch has clusters, which MLIR's ROCm runtime lacks")
        self._run_kernel(handle, [*grid, *block], lds, parameters, None)

    def _run_kernel(self, handle: int, sizes: list[int], lds: int, parameters: int, count: int | None) -> None:
        module, function = self._kernels[handle - 1]
        launch = Launch(module, function, (sizes[0], sizes[1], sizes[2]), (sizes[3], sizes[4], sizes[5]), lds)
        wanted = kernel_info(self._runnable, launch).arguments
        if count not in (None, len(wanted)):
            raise Fault(
                f"the host passes {count} values to '{function}', which takes {len(wanted)}; "
                "the pipeline must lower both with one calling convention"
            )
        # As HIP does, read as much as the kernel takes: a 32-bit index is the low half of the host's.
        addresses = words_at(parameters, len(wanted))
        _check_narrowing(self._runnable, launch, addresses)
        values = [ctypes.string_at(address, item.size) for address, item in zip(addresses, wanted, strict=True)]
        try:
            self._device.launch_from_host(launch, values)
        finally:
            for warning in self._device.take_warnings():
                self._warn(warning)

    def _allocate(self, size: int, _stream: int, is_shared_with_host: int) -> int:
        if size < 0:
            raise Fault(f"gpu.alloc asks for {size} bytes")
        address = self._device.allocate(size, bool(is_shared_with_host))
        self._allocations[address] = range(address, address + size)
        return address

    def _free(self, address: int, _stream: int) -> None:
        self._device.free(address)
        self._allocations.pop(address, None)

    def _copy(self, destination: int, source: int, size: int, stream: int) -> None:
        self._streams.check("mgpuMemcpy", stream)
        self._device.copy(destination, source, size)

    def _memset(self, element: type[ctypes.c_uint16] | type[ctypes.c_uint32]) -> Supplied:
        def fill(address: int, value: int, count: int, stream: int) -> None:
            self._streams.check(f"mgpuMemset{8 * ctypes.sizeof(element)}", stream)
            self._device.fill(address, bytes(element(value)), count)

        return Supplied(fill, (POINTER, element, I64, POINTER))

    def _is_argument(self, address: int) -> bool:
        return any(address in argument for argument in self._arguments)

    def _register(self, address: int, size: int) -> None:
        if size and not self._is_argument(address):
            self._device.register(address, size)

    def _unregister(self, address: int) -> None:
        if not self._is_argument(address):
            self._device.unregister(address)

    def _register_memref(self, rank: int, descriptor: int, element_size: int) -> None:
        memref = MemRef.at(descriptor, rank)
        span = memref.span(element_size)
        if len(span) > math.prod(memref.sizes) * element_size:
            raise Fault("gpu.host_register takes no view with gaps in MLIR's ROCm runtime; register the whole buffer")
        self._register(span.start, len(span))

    def _unregister_memref(self, rank: int, descriptor: int, element_size: int) -> None:
        if span := MemRef.at(descriptor, rank).span(element_size):
            self._unregister(span.start)

    def _device_memref(self, result: int, _allocated: int, aligned: int, offset: int, size: int, stride: int) -> int:
        pointer = self._device.device_pointer(aligned)
        (I64 * 5).from_address(result)[:] = [pointer, pointer, offset, size, stride]
        return result


def _check_narrowing(runnable: Runnable, launch: Launch, addresses: list[int]) -> None:
    """A GPU would drop the high half of an index without a word."""
    convention = Convention.of_kernels(runnable.record.options)
    if convention.index_bits == 64:
        return
    fields = iter(addresses)
    for position, text in enumerate(runnable.record.modules[launch.module].signatures[launch.function]):
        shape = re.match(r"memref<((?:[\d?]+x)*)", text)
        if shape and not convention.is_bare:
            rank = shape[1].count("x")
            descriptor = [words_at(address, 1)[0] for address in itertools.islice(fields, 3 + 2 * rank)]
            _, _, offset, *rest = descriptor
            span = MemRef(0, offset, tuple(rest[:rank]), tuple(rest[rank:])).span(1)
            numbers = [*rest[:rank], span.start, span.stop - 1]
        else:
            address = next(fields, 0)
            numbers = words_at(address, 1) if text == "index" else []
        if too_wide := [number for number in numbers if not -(2**31) <= number < 2**31]:
            raise Fault(
                f"argument {position} of '{launch.function}' needs the index {too_wide[0]}, which has over 32 bits"
            )


def _ignored(*parameters: object) -> Supplied:
    return Supplied(lambda *_: None, parameters)


def _refused(cause: str) -> Supplied:
    def refuse() -> None:
        raise Fault(cause)

    return Supplied(refuse)


def _set_default_device(number: int) -> None:
    if number != 0:
        raise Fault(f"the host code selects device {number}, and kernels run on device 0 only")
