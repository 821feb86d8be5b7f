"""Runs host code: a function with arguments from Python, or `main` as a program. A job does the running."""

import ctypes
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocdl_build.artifacts.manifest import FunctionType
from rocdl_build.errors import ArgumentError, ConfigError, Diagnostic, KernelFault, unknown
from rocdl_build.protocol import HostCalled, HostCallJob, Returned, Runnable, RunSettings, Stretch, StretchPointer
from rocdl_build.runtime.arguments import Convention, pack
from rocdl_build.runtime.device import Argument, Array, Buffer, RunJob, buffers_of, overlapping
from rocdl_build.runtime.signature import Element, RawPointer, Shaped, UnsupportedType, parse_kind
from rocdl_build.spec.dialects import foreign_dialect

_Stretches = Sequence[tuple[range, list[Buffer]]]


@dataclass(frozen=True)
class ProgramRun:
    output: bytes
    # Warnings, and last an error if the program did not run to its end.
    diagnostics: tuple[Diagnostic, ...]

    @property
    def ok(self) -> bool:
        return not any(item.severity == "error" for item in self.diagnostics)


def run_main(runnable: Runnable, settings: RunSettings, run_job: RunJob, timeout: float | None = None) -> ProgramRun:
    """Raises ConfigError if there is no such device."""
    called = _run(HostCallJob(runnable, settings, None, timeout=timeout), run_job)
    return ProgramRun(called.output, (*called.warnings, called.error) if called.error else called.warnings)


def call_function(
    runnable: Runnable, settings: RunSettings, run_job: RunJob, name: str, arguments: Sequence[object]
) -> Any:
    """Raises ArgumentError before anything runs, and KernelFault."""
    signature = signature_of(runnable, name)
    convention = Convention.of_host(runnable.record.options)
    kinds = [_result_kind(name, text, convention) for text in signature.results]
    packed = pack(name, signature.inputs, arguments, convention)
    stretches = overlapping(buffers_of(packed.arguments))
    memory = tuple(Stretch(span.start, ctypes.string_at(span.start, len(span))) for span, _ in stretches)
    portable = tuple(_portable(argument, stretches) for argument in packed.arguments)

    called = _run(HostCallJob(runnable, settings, name, portable, memory), run_job)
    sys.stdout.write(called.output.decode("utf-8", "replace"))
    for warning in called.warnings:
        warnings.warn(str(warning), stacklevel=3)
    if called.error:
        raise KernelFault(called.error)
    for (span, buffers), data in zip(stretches, called.memory, strict=True):
        if changed := _copy_back(data, span.start, buffers):
            message = f"'{name}' wrote to {changed.name}, which is a read-only array"
            raise KernelFault(Diagnostic("error", message, runnable.source))
    for copy_back in packed.copy_backs:
        copy_back()
    results = tuple(_value(kind, returned) for kind, returned in zip(kinds, called.results, strict=True))
    if len(results) == 1:
        return results[0]
    return results or None


def signature_of(runnable: Runnable, name: str) -> FunctionType:
    """The source's, unless it has foreign types or the pipeline has changed their number. Raises ArgumentError."""
    record = runnable.record
    if name not in record.functions:
        if any(name in module.signatures for module in record.modules.values()):
            raise ArgumentError(f"'{name}' is a kernel function; use `launch`")
        raise ArgumentError(unknown("host function", name, record.functions))
    declared, bufferized = record.functions[name].declared, record.functions[name].bufferized
    is_kept = (len(declared.inputs), len(declared.results)) == (len(bufferized.inputs), len(bufferized.results))
    is_foreign = any(map(foreign_dialect, (*declared.inputs, *declared.results)))
    return declared if is_kept and not is_foreign else bufferized


def _run(job: HostCallJob, run_job: RunJob) -> HostCalled:
    called = run_job(job).result
    if called.error and called.lacks_device:
        raise ConfigError(called.error.message, called.error.file)
    return called


def _result_kind(name: str, text: str, convention: Convention) -> Element | Shaped:
    try:
        kind = parse_kind(text, packs_sub_byte=convention.packs_sub_byte)
    except UnsupportedType as error:
        raise ArgumentError(f"'{name}' returns {text}: {error}") from None
    if isinstance(kind, RawPointer):
        raise ArgumentError(f"'{name}' returns {text}, which means nothing outside the call")
    if kind.is_packed or (isinstance(kind, Shaped) and kind.element.is_packed):
        raise ArgumentError(f"'{name}' returns {text}, which is packed into bits; write it to a memref argument")
    return kind


def _portable(argument: Argument, stretches: _Stretches) -> bytes | StretchPointer:
    if isinstance(argument, bytes):
        return argument
    position = next(position for position, (_, buffers) in enumerate(stretches) if argument.buffer in buffers)
    return StretchPointer(position, argument.address - stretches[position][0].start)


def _copy_back(data: bytes, start: int, buffers: Sequence[Buffer]) -> Buffer | None:
    """Leaves the gaps between strides alone. Returns a read-only buffer that would have had to change."""
    # A read-only array may change through a writable one that shares its memory, so those come first.
    for buffer in sorted(buffers, key=lambda buffer: not buffer.is_writable):
        array = buffer.array
        if array is None or not array.size:
            continue
        after: Array = np.ndarray(array.shape, array.dtype, data, array.ctypes.data - start, array.strides)
        if buffer.is_writable:
            np.copyto(array, after)
        elif after.tobytes() != array.tobytes():
            return buffer
    return None


def _value(kind: Element | Shaped, returned: Returned) -> Any:
    element = kind.element if isinstance(kind, Shaped) else kind
    padded = np.frombuffer(returned.data, element.dtype).reshape((*returned.shape, *element.padded_lanes))
    array = _extended(padded[..., : element.lanes[-1]] if element.lanes else padded, element)
    return array if isinstance(kind, Shaped) or element.lanes else array[()]


def _extended(array: Array, element: Element) -> Array:
    """A copy. In memory, the bits above a narrow integer are unspecified."""
    spare = element.dtype.itemsize * 8 - element.bits
    if element.bits == 1:
        return np.array(array.view(np.uint8) & 1, dtype=np.bool_)
    if element.dtype.kind in "iu" and spare:
        return np.array(array << spare >> spare)
    return array.copy()
