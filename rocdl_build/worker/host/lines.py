"""Finds the source's line for a fault in host code.

The last stage has no locations. What went to the back end has them, and holds the host code too.
"""

from collections.abc import Callable

from rocdl_build.errors import Diagnostic, KernelFault
from rocdl_build.places import place_in_source
from rocdl_build.protocol import Runnable
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import at_op
from rocdl_build.worker.ops import Op


def fault_at_call(runnable: Runnable, callee: str, message: str) -> KernelFault:
    names = (callee, callee.removeprefix("_mlir_ciface_"))
    return _fault(runnable, message, lambda op: op.name in ("func.call", "llvm.call") and _text(op, "callee") in names)


def failed_assertion(runnable: Runnable, text: str) -> KernelFault:
    def holds_text(op: Op) -> bool:
        return op.name == "cf.assert" and _text(op, "msg") == text

    return _fault(runnable, f"assertion failed in host code: {text}", holds_text, must_be_alone=True)


def _text(op: Op, attribute: str) -> str:
    return str(ops.attribute(op, attribute, ""))


def _fault(
    runnable: Runnable, message: str, is_to_blame: Callable[[Op], bool], must_be_alone: bool = False
) -> KernelFault:
    module = ir.Module.parse(runnable.device_ir)
    host_code = [child for child in ops.children(module.operation) if child.name != "gpu.module"]
    suspects = [at_op(op, "error", message) for child in host_code for op in ops.walk(child) if is_to_blame(op)]
    if not suspects or (must_be_alone and len(set(suspects)) > 1):
        return KernelFault(Diagnostic("error", message, runnable.source))
    return KernelFault(place_in_source(suspects[:1], runnable.source, runnable.places, runnable.libraries)[0])
