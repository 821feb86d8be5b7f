"""The hostcall printf. What a kernel prints goes to sys.stdout, thread by thread."""

import ctypes
import re
import struct
import sys

import numpy as np

from rocdl_build.runtime.device import Array
from rocdl_build.runtime.sim.code import Instruction
from rocdl_build.runtime.sim.errors import Fault, NotModelled
from rocdl_build.runtime.sim.instructions._registry import models
from rocdl_build.runtime.sim.threads import Threads

_CONVERSION = re.compile(rb"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L)?(.?)", re.DOTALL)
_LIBC = ctypes.CDLL(None)


@models("__ockl_printf_begin")
def begin(threads: Threads, op: Instruction, version: Array) -> Array:
    return np.zeros(1, np.uint64)


@models("__ockl_printf_append_string_n")
def append_string(threads: Threads, op: Instruction, handle: Array, text: Array, size: Array, is_last: Array) -> Array:
    if len(size) > 1:
        raise NotModelled("a printf format whose length differs between threads")
    data = threads.memory.load(op.place, text, int(size[0]), threads.active)
    for thread in threads.active.numbers.tolist():
        if thread in threads.messages:
            raise NotModelled("a string as an argument of printf")
        threads.messages[thread] = data[thread].tobytes().partition(b"\0")[0], []
    _print_if(threads, is_last)
    return handle


@models("__ockl_printf_append_args")
def append_arguments(threads: Threads, op: Instruction, handle: Array, count: Array, *rest: Array) -> Array:
    *arguments, is_last = rest
    for argument in arguments[: int(count[0])]:
        for thread, bits in zip(threads.active.numbers.tolist(), threads.active.pick(argument).tolist(), strict=True):
            threads.messages[thread][1].append(bits)
    _print_if(threads, is_last)
    return handle


def _print_if(threads: Threads, is_last: Array) -> None:
    if is_last[0]:
        for thread in threads.active.numbers.tolist():
            sys.stdout.write(_formatted(*threads.messages.pop(thread)).decode("utf-8", "replace"))


def _formatted(template: bytes, arguments: list[int]) -> bytes:
    """As C does, given each argument as 64 bits."""

    def take() -> int:
        if not arguments:
            raise Fault(f"gpu.printf has too few arguments for {template.decode('utf-8', 'replace')!r}")
        return arguments.pop(0)

    def convert(match: re.Match[bytes]) -> bytes:
        flags, width, precision, length, letter = match.groups()
        if letter == b"%":
            return letter
        width, precision = (
            b"%d" % ctypes.c_int32(take()).value if part == b"*" else part for part in (width, precision)
        )
        shape = b"%" + flags + width + (b"" if precision is None else b"." + precision)
        if letter and letter in b"aAeEfFgG":
            return _c_format(shape + letter, ctypes.c_double(*struct.unpack("<d", take().to_bytes(8, "little"))))
        if letter and letter in b"diuoxXcp":
            return _c_format(shape + (length or b"").replace(b"L", b"ll") + letter, ctypes.c_uint64(take()))
        raise NotModelled(f"the printf conversion {match[0].decode('utf-8', 'replace')!r}")

    return _CONVERSION.sub(convert, template)


def _c_format(conversion: bytes, argument: ctypes.c_double | ctypes.c_uint64) -> bytes:
    text = ctypes.create_string_buffer(_LIBC.snprintf(None, ctypes.c_size_t(0), conversion, argument) + 1)
    _LIBC.snprintf(text, ctypes.c_size_t(len(text)), conversion, argument)
    return text.raw[:-1]
