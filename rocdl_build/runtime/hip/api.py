"""The part of HIP's C interface that we use. A test compares all of it with HIP's headers."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_uint, c_void_p
from typing import Any, NamedTuple

_OUT_POINTER = POINTER(c_void_p)

# The parameters of each function that returns a hipError_t.
PARAMETERS: dict[str, tuple[Any, ...]] = {
    "hipGetDeviceCount": (POINTER(c_int),),
    "hipGetDevice": (POINTER(c_int),),
    "hipSetDevice": (c_int,),
    "hipDeviceSynchronize": (),
    "hipModuleLoadData": (_OUT_POINTER, c_void_p),
    "hipModuleUnload": (c_void_p,),
    "hipModuleGetFunction": (_OUT_POINTER, c_void_p, c_char_p),
    # The function; grid, block and LDS; the stream; and two ways to pass the arguments.
    "hipModuleLaunchKernel": (c_void_p, *[c_uint] * 7, c_void_p, _OUT_POINTER, _OUT_POINTER),
    "hipMalloc": (_OUT_POINTER, c_size_t),
    "hipMallocManaged": (_OUT_POINTER, c_size_t, c_uint),
    "hipFree": (c_void_p,),
    "hipMemcpy": (c_void_p, c_void_p, c_size_t, c_int),
    "hipHostRegister": (c_void_p, c_size_t, c_uint),
    "hipHostUnregister": (c_void_p,),
    "hipHostGetDevicePointer": (_OUT_POINTER, c_void_p, c_uint),
    "hipEventCreate": (_OUT_POINTER,),
    "hipEventDestroy": (c_void_p,),
    "hipEventRecord": (c_void_p, c_void_p),
    "hipEventElapsedTime": (POINTER(c_float), c_void_p, c_void_p),
}
# Each takes a hipError_t and returns text.
ERROR_TEXTS = ("hipGetErrorName", "hipGetErrorString")

CONSTANTS = {
    "hipSuccess": 0,
    "hipMemcpyDefault": 4,
    "hipMemAttachGlobal": 1,
    "hipHostRegisterMapped": 2,
    "HIP_LAUNCH_PARAM_BUFFER_POINTER": 1,
    "HIP_LAUNCH_PARAM_BUFFER_SIZE": 2,
    "HIP_LAUNCH_PARAM_END": 3,
}


class PropertiesLayout(NamedTuple):
    """Of hipDeviceProp_t."""

    size: int
    arch_name_offset: int


# By the function that fills it in, newest first. HIP 6 changed the struct, and left the plain symbol to the old one.
PROPERTIES = {
    "hipGetDevicePropertiesR0600": PropertiesLayout(1472, 1160),
    "hipGetDeviceProperties": PropertiesLayout(792, 396),
}
PROPERTIES_PARAMETERS = (c_void_p, c_int)


class HipError(Exception):
    """Its text names the call, and has HIP's own words for the cause."""


class Hip:
    def __init__(self, library: ctypes.CDLL) -> None:
        """Raises AttributeError if the library lacks a function."""
        self._properties = next((name for name in PROPERTIES if hasattr(library, name)), "hipGetDeviceProperties")
        parameters = PARAMETERS | {self._properties: PROPERTIES_PARAMETERS}
        self._functions = {name: _declared(library, name, c_int, types) for name, types in parameters.items()}
        self._error_texts = [_declared(library, name, c_char_p, (c_int,)) for name in ERROR_TEXTS]

    def call(self, name: str, *arguments: object) -> None:
        """Raises HipError."""
        status = self._functions[name](*arguments)
        if status != CONSTANTS["hipSuccess"]:
            error, meaning = (text(status).decode(errors="replace") for text in self._error_texts)
            raise HipError(f"{name} returned {error} ({meaning})")

    def get(self, name: str, *arguments: object) -> Any:
        """For a function that gives its result through its first parameter."""
        result = PARAMETERS[name][0]._type_()
        self.call(name, ctypes.byref(result), *arguments)
        return result.value or 0

    def release(self, name: str, handle: int) -> None:
        """After a kernel's fault this fails too, which must not hide the fault."""
        with suppress(HipError):
            self.call(name, handle)

    def copy(self, destination: int, source: int, size: int) -> None:
        if size:
            self.call("hipMemcpy", destination, source, size, CONSTANTS["hipMemcpyDefault"])

    def device_targets(self) -> list[str]:
        """The target ID of each device, such as gfx942:sramecc+:xnack-."""
        layout, targets = PROPERTIES[self._properties], []
        for ordinal in range(self.get("hipGetDeviceCount")):
            properties = ctypes.create_string_buffer(layout.size)
            self.call(self._properties, properties, ordinal)
            targets.append(properties.raw[layout.arch_name_offset :].partition(b"\0")[0].decode(errors="replace"))
        return targets

    @contextmanager
    def on_device(self, ordinal: int) -> Iterator[None]:
        """The current device is a setting of the thread, which other users of HIP in this process rely on."""
        previous = self.get("hipGetDevice")
        self.call("hipSetDevice", ordinal)
        try:
            yield
        finally:
            self.release("hipSetDevice", previous)


def _declared(library: ctypes.CDLL, name: str, result: Any, parameters: tuple[Any, ...]) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, parameters
    return function
