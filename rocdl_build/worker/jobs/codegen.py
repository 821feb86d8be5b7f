"""The back-end job: one gpu module for one target, to a checked code object."""

import msgspec

from rocdl_build.artifacts.code_object import read_code_object
from rocdl_build.artifacts.soundness import find_faults, find_ignored_caps
from rocdl_build.digests import Blobs
from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import CodegenJob, Compiled
from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.back_end import prepare, run_back_end, with_target_setting
from rocdl_build.worker.diagnostics import Failed, Log
from rocdl_build.worker.linking.checks import check_linking
from rocdl_build.worker.llvm_flags import apply_flags, caps_on_waves, refuse_misread_preloads, warn_of_idle_settings


def run(job: CodegenJob, log: Log, blobs: Blobs) -> Compiled:
    holder, options = prepare(job.input)
    check_linking(holder.operation, job.input, options, log)
    module = ops.children(holder.operation)[0]
    warn_of_idle_settings(module, options, log)
    refuse_misread_preloads(module, log)
    apply_flags(module, log)
    caps = caps_on_waves(module)
    # Version 4 of the format has no word for an unbounded stack, so a later one is built to ask.
    with_later_abi = with_target_setting(holder.operation, "abi", '"500"') if job.input.request.abi == 400 else None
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
    kernels = code_object.kernels
    for warning in find_ignored_caps(kernels, caps):
        log.add(warning)
    if with_later_abi is not None and any(kernel.scratch for kernel in kernels):
        later = read_code_object(run_back_end(with_later_abi, options | {"format": "bin"}, log))
        unbounded = {kernel.name for kernel in later.kernels if kernel.unbounded_stack}
        kernels = tuple(msgspec.structs.replace(kernel, unbounded_stack=kernel.name in unbounded) for kernel in kernels)
    binary = blobs.add(ops.bytecode(holder.operation))
    return Compiled(blobs.add(data), len(data), kernels, binary, other_format, code_object.abi, code_object.helpers)
