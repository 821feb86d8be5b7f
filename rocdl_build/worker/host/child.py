"""The process in which host code runs."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from rocdl_build.protocol import HostCalled, HostCallJob
from rocdl_build.runtime.device import open_device
from rocdl_build.spec.options import DEVICE_ONLY
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.dispatch import new_context
from rocdl_build.worker.host import jit, lines, runner_utils
from rocdl_build.worker.host.async_runtime import AsyncRuntime
from rocdl_build.worker.host.calls import Call
from rocdl_build.worker.host.gpu_runtime import GpuRuntime
from rocdl_build.worker.host.native import I32, I64, Supplied
from rocdl_build.worker.host.reporting import Fault, Folder, Reporter
from rocdl_build.worker.in_process import run_here
from rocdl_build.worker.ops import Op

# What mlir-runner lets `main` return, and the format in which it prints that.
_MAIN_RESULTS: dict[str, tuple[Any, str]] = {
    "void": (I64, ""),
    "i32": (I32, "{}\n"),
    "i64": (I64, "{}\n"),
    "f32": (ctypes.c_float, "{:e}\n"),
}


def run(job: HostCallJob, folder: Folder) -> NoReturn:
    reporter = Reporter(folder, job.runnable.source)
    with reporter.ending_on_error(), new_context(), ir.Location.unknown():
        os.environ.update(job.settings.environment)
        reporter.end(_run(job, reporter))


def _run(job: HostCallJob, reporter: Reporter) -> HostCalled:
    if job.runnable.record.options.get(DEVICE_ONLY.name):
        raise Fault("host code cannot run, since the option device-only leaves it unlowered; turn that off")
    name, program = job.function or "main", jit.Program(job.runnable)
    function = _main(program) if job.function is None else program.defined.get(name)
    if function is None:
        raise Fault(f"the pipeline has dropped '{name}'; a function that nothing calls must not be private")
    with contextlib.closing(open_device(job.runnable, job.settings, run_here)) as device:
        gpu = GpuRuntime(job.runnable, device, reporter.warn)
        supplied = gpu.functions() | AsyncRuntime().functions() | runner_utils.functions() | _endings(job, reporter)
        compiled = program.compile(name, supplied, reporter)
        reporter.set_limits(job.timeout)
        if job.function is None:
            _run_main(compiled, function)
            return HostCalled()
        call = Call(job, name, function)
        for stretch in call.memory:
            gpu.register_argument(stretch.ctypes.data, stretch.size)
        compiled(call.addresses())
        return HostCalled(memory=tuple(stretch.tobytes() for stretch in call.memory), results=call.results(gpu.fetch))


def _main(program: jit.Program) -> Op:
    if (main := program.defined.get("main")) is None:
        raise Fault("there is nothing to run: the source has no host function named 'main'")
    if jit.parameter_types(main) or jit.result_type(main) not in _MAIN_RESULTS:
        raise Fault("'main' must take no arguments, and return nothing or one i32, i64 or f32")
    return main


def _run_main(compiled: Callable[[Sequence[int]], None], main: Op) -> None:
    kind, text = _MAIN_RESULTS[jit.result_type(main)]
    result = kind()
    compiled([ctypes.addressof(result)])
    sys.stdout.write(text.format(result.value))


def _endings(job: HostCallJob, reporter: Reporter) -> dict[str, Supplied]:
    """The ways in which host code ends its process on purpose."""

    def fail_assertion(message: bytes) -> None:
        raise lines.failed_assertion(job.runnable, message.decode("utf-8", "replace"))

    def abort() -> None:
        raise Fault("the host code called abort")

    def exit_(status: int) -> None:
        if status != 0 or job.function is not None:
            raise Fault(f"the host code called exit({status})")
        reporter.end(HostCalled())

    return {
        jit.ASSERTION_FAILED: Supplied(fail_assertion, (ctypes.c_char_p,)),
        "abort": Supplied(abort),
        "exit": Supplied(exit_, (I32,)),
    }
