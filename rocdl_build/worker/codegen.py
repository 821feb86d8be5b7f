"""The back-end job: one gpu module for one target, to a checked code object."""

from pathlib import Path
from typing import Any

import msgspec

from rocdl_build.artifacts.code_object import read_code_object
from rocdl_build.artifacts.soundness import Request, find_faults
from rocdl_build.jobs import Job
from rocdl_build.plan.pass_text import nested, pass_text
from rocdl_build.spec import shipped
from rocdl_build.worker import bindings, ops, toolkit
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log
from rocdl_build.worker.ops import Op

gpu = bindings.submodule("_mlir_libs._mlirDialectsGPU")


def run_back_end(holder: Op, options: dict[str, str], log: Log) -> bytes:
    """Turns the one gpu.module in `holder` into a gpu.binary, and returns what that holds."""
    toolkit.start_linker()
    back_end = shipped.mlir_facts()["passes"]["back-end"]
    ops.run_passes(nested([((), pass_text(back_end, options | {"toolkit": toolkit.ROOT}))]), holder)
    log.drain_llvm_output()
    log.stop_on_error()
    return bytes(gpu.ObjectAttr(ops.children(holder)[0].attributes["objects"][0]).object)


def run(job: Job, log: Log) -> tuple[dict[str, Any], dict[str, bytes]]:
    """With `listing`, writes assembly or LLVM IR in place of the code object."""
    request = msgspec.convert(job.params["request"], Request)
    holder = ir.Module.parse(job.blobs["module"])
    _set_switches(ops.children(holder.operation)[0], request.switches)
    if job.params.get("listing") == "llvm-ir":
        llvm = bindings.submodule("_mlir_libs._mlirDialectsLLVM")
        return {}, {"object": llvm.translate_module_to_llvmir(ops.children(holder.operation)[0]).encode()}
    options = dict(job.params["options"])
    if libraries := sorted(name for name in job.blobs if name.startswith("link-")):
        for name in libraries:
            Path(name).write_bytes(job.blobs[name])
        options["l"] = ",".join(libraries)
    if job.params.get("listing"):
        return {}, {"object": run_back_end(holder.operation, options | {"format": "isa"}, log)}
    blobs = {}
    code_options, compiled = options, holder.operation
    if options.get("format") in shipped.mlir_facts()["other-formats"]:
        # Only a code object can be checked, so one is built even when another format is asked for.
        code_options, compiled = options | {"format": "bin"}, holder.operation.clone(ip=False)
        blobs["other"] = run_back_end(holder.operation, options, log)
    blobs["object"] = run_back_end(compiled, code_options, log)
    code_object = read_code_object(blobs["object"])
    for fault in find_faults(code_object, request):
        log.add(fault)
    return {"kernels": msgspec.to_builtins(code_object.kernels)}, blobs | {"binary": ops.bytecode(holder.operation)}


def _set_switches(module: Op, switches: dict[str, str]) -> None:
    """xnack and sramecc are module flags; as target features LLVM ignores them."""
    names = shipped.mlir_facts()["module-flags"]
    flags = [
        ir.Attribute.parse(f'#llvm.mlir.module_flag<error, "{names[name]}", {int(sign == "+")} : i32>')
        for name, sign in sorted(switches.items())
    ]
    if flags:
        at_start = ir.InsertionPoint.at_block_begin(ops.body(module))
        ir.Operation.create("llvm.module_flags", attributes={"flags": ir.ArrayAttr.get(flags)}, ip=at_start)
