"""The job for one stage: IR in, IR out, checked where the back end or the end of the pipeline comes next."""

import os
from collections.abc import Mapping

from rocdl_build import limits
from rocdl_build.digests import Blobs
from rocdl_build.plan.pass_text import nested
from rocdl_build.protocol import NORMALISED, DeviceModule, Lowered, SourceLines, StageJob
from rocdl_build.spec import shipped
from rocdl_build.spec.parts import BYTECODE_MAGIC
from rocdl_build.worker import foreign, kernel_checks, lowered, ops
from rocdl_build.worker.actions import run_actions
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Failed, Log, Refusal, at_op
from rocdl_build.worker.line_tables import add_line_tables, has_debug_info
from rocdl_build.worker.ops import Op, parse_as
from rocdl_build.worker.stack import stack_causes
from rocdl_build.worker.survey import module_place, survey, symbol_places


def run(job: StageJob, log: Log, blobs: Blobs) -> Lowered:
    module = ir.Module.parse(job.ir) if job.ir.startswith(BYTECODE_MAGIC) else parse_as(NORMALISED, job.ir)
    try:
        return _lower(module.operation, job, log, blobs)
    except (ir.MLIRError, Failed):
        if job.kernels is not None or job.is_last:
            foreign.explain_leftovers(module.operation, log)
        raise


def _lower(top: Op, job: StageJob, log: Log, blobs: Blobs) -> Lowered:
    if job.binaries is not None:
        _splice_binaries(top, job.binaries)
    ran, dumps = [], []
    for action in run_actions(top, job.actions, job.surroundings, log):
        ran.append(action.name)
        if job.dump:
            dumps.append(blobs.add(ops.text(top)))
    if job.is_last:
        # Before verifying: half-lowered IR is often invalid too, and the op that was left says more.
        lowered.check(ops.walk(top), "host", log)
    top.verify()
    text = ops.text(top)
    found = survey(top, text)
    device_modules = {}
    if job.kernels is not None:
        kernel_checks.check_none_is_lost(top, found.modules, job.kernels, log)
        for child in ops.children(top, "gpu.module"):
            if (name := ops.symbol(child)) in found.modules:
                device_modules[name] = _split_off(child, job.lines, log, blobs)
            else:
                log.add(at_op(child, "warning", f"gpu.module '{name}' has no kernel, so it is not built"))
    return Lowered(blobs.add(ops.bytecode(top)), blobs.add(text), found, tuple(ran), tuple(dumps), device_modules)


def _splice_binaries(top: Op, binaries: Mapping[str, bytes]) -> None:
    for module in ops.children(top, "gpu.module"):
        if (binary := binaries.get(ops.symbol(module))) is not None:
            compiled = ir.Module.parse(binary)
            ops.children(compiled.operation)[0].clone(ip=ir.InsertionPoint(module))
        module.erase()


def _split_off(module: Op, lines: SourceLines | None, log: Log, blobs: Blobs) -> DeviceModule:
    """Checks a gpu module and stores it alone, so that the back end is cached for each."""
    name = ops.symbol(module)
    if "/" in name or name.startswith(".") or not name.isprintable() or not name:
        raise Refusal(module, f"{name!r} cannot name a file; rename the gpu.module")
    if len(os.fsencode(name)) > limits.NAME_BYTES:
        raise Refusal(module, f"the gpu.module's name is over the limit of {limits.NAME_BYTES} bytes")
    everything = ops.walk(module)
    lowered.check(everything, "device", log)
    lowered.check_workgroup_memory(everything)
    kernel_checks.check_for_back_end(module)
    count = len(ir.ArrayAttr(module.attributes["targets"])) if "targets" in module.attributes else 0
    if count != 1:
        raise Refusal(module, f"the pipeline attaches {count} targets to '{name}'; it must attach one")
    places, causes = symbol_places(module, everything), stack_causes(module, everything)
    return DeviceModule(blobs.add(_alone(module, lines)), places, module_place(module), causes)


def _alone(module: Op, lines: SourceLines | None) -> bytes:
    """Without locations, which move with every edit nearby, unless they carry debug information."""
    holder = ir.Module.create()
    module.clone(ip=ir.InsertionPoint(holder.body))
    if lines is not None:
        add_line_tables(holder.operation, lines)
    elif not any(map(has_debug_info, ops.children(module, "llvm.func"))):
        ops.run_passes(nested([((), shipped.mlir_facts()["passes"]["strip-locations"])]), holder.operation)
    return ops.bytecode(holder.operation)
