"""The back-end job: one gpu module for one target, to a checked code object."""

from rocdl_build.artifacts.code_object import read_code_object
from rocdl_build.artifacts.soundness import find_faults
from rocdl_build.digests import Blobs
from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import CodegenJob, Compiled
from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.back_end import prepare, run_back_end
from rocdl_build.worker.diagnostics import Failed, Log


def run(job: CodegenJob, log: Log, blobs: Blobs) -> Compiled:
    holder, options = prepare(job.input)
    other_format = None
    if options.get("format") in shipped.mlir_facts()["other-formats"]:
        # Only a code object can be checked, so one is built even when another format is asked for.
        copy = holder.operation.clone(ip=False).operation
        other_format = blobs.add(run_back_end(holder.operation, options, log))
        data = run_back_end(copy, options | {"format": "bin"}, log)
    else:
        data = run_back_end(holder.operation, options, log)
    try:
        code_object = read_code_object(data)
    except ValueError as error:
        log.add(Diagnostic("error", f"the back end's result is {error}"))
        raise Failed from None
    for fault in find_faults(code_object, job.input.request):
        log.add(fault)
    binary = blobs.add(ops.bytecode(holder.operation))
    return Compiled(blobs.add(data), len(data), code_object.kernels, binary, other_format)
