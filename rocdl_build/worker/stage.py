"""The job for one stage: IR in, IR out, checked where the back end or the end of the pipeline comes next."""

import os
from typing import Any

import msgspec

from rocdl_build import limits
from rocdl_build.jobs import NORMALISED, Job
from rocdl_build.plan.pass_text import nested
from rocdl_build.plan.stages import Action
from rocdl_build.spec import shipped
from rocdl_build.worker import lowered, ops
from rocdl_build.worker.actions import run_actions
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log, Refusal, at_op
from rocdl_build.worker.ops import Op
from rocdl_build.worker.parse import BYTECODE_MAGIC, parse_as
from rocdl_build.worker.survey import survey, symbol_places


def run(job: Job, log: Log) -> tuple[dict[str, Any], dict[str, bytes]]:
    data = job.blobs["ir"]
    module = ir.Module.parse(data) if data.startswith(BYTECODE_MAGIC) else parse_as(NORMALISED, data)
    top = module.operation
    if job.params.get("splice"):
        _splice_binaries(top, job.blobs)
    blobs: dict[str, bytes] = {}
    actions = msgspec.convert(job.params["actions"], list[Action])
    for action in run_actions(top, actions, log, singly=job.params.get("dump", False)):
        blobs[f"after/{len(blobs) + 1:02}-{action.name}"] = ops.text(top)
    if job.params.get("last"):
        # Before verifying: half-lowered IR is often invalid too, and the op that was left says more.
        lowered.check(ops.walk(top), "host", log)
    top.verify()
    facts = survey(top)
    if job.params.get("split"):
        facts["symbols"] = _split(top, facts["modules"], job.params["kernels"], blobs, log)
    return facts, blobs | {"text": ops.text(top), "ir": ops.bytecode(top)}


def _splice_binaries(top: Op, blobs: dict[str, bytes]) -> None:
    for module in ops.children(top, "gpu.module"):
        if (binary := blobs.get(f"binary/{ops.symbol(module)}")) is not None:
            compiled = ir.Module.parse(binary)
            ops.children(compiled.operation)[0].clone(ip=ir.InsertionPoint(module))
        module.erase()


def _split(
    top: Op, modules: dict[str, list[str]], expected: list[str], blobs: dict[str, bytes], log: Log
) -> dict[str, Any]:
    """Checks each gpu module and adds it to `blobs` alone, so that the back end is cached per module."""
    for launch in ops.find(top, "gpu.launch") if not modules else ():
        raise Refusal(launch, "gpu.launch was left unlowered: no step outlines it into a gpu.module")
    if missing := sorted(set(expected) - {name for names in modules.values() for name in names}):
        raise Refusal(top, f"the pipeline lost the kernel '{missing[0]}'")
    if not modules:
        raise Refusal(top, "the source has no kernel: it needs a gpu.launch, or a `gpu.func ... kernel`")
    symbols = {}
    for module in ops.children(top, "gpu.module"):
        if (name := ops.symbol(module)) not in modules:
            log.add(at_op(module, "warning", f"gpu.module '{name}' has no kernel, so it is not built"))
            continue
        if "/" in name or name.startswith(".") or not name.isprintable() or not name:
            raise Refusal(module, f"{name!r} cannot name a file; rename the gpu.module")
        if len(os.fsencode(name)) > limits.NAME_BYTES:
            raise Refusal(module, f"the gpu.module's name is over the limit of {limits.NAME_BYTES} bytes")
        everything = ops.walk(module)
        lowered.check(everything, "device", log)
        lowered.check_workgroup_memory(everything)
        count = len(module.attributes["targets"]) if "targets" in module.attributes else 0
        if count != 1:
            raise Refusal(module, f"the pipeline attaches {count} targets to '{name}'; it must attach one")
        symbols[name] = symbol_places(module, everything)
        blobs[f"module/{name}"] = _alone(module)
    return symbols


def _alone(module: Op) -> bytes:
    """Without locations, which move with every edit nearby, unless they carry debug information."""
    holder = ir.Module.create()
    module.clone(ip=ir.InsertionPoint(holder.body))
    if not any("#llvm.di_" in str(function.location) for function in ops.children(module, "llvm.func")):
        ops.run_passes(nested([((), shipped.mlir_facts()["passes"]["strip-locations"])]), holder.operation)
    return ops.bytecode(holder.operation)
