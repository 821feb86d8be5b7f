"""The job for the host module: every target's bundle embedded, as MLIR and as a linkable object."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from rocdl_build.digests import Blobs
from rocdl_build.protocol import Files, HostJob
from rocdl_build.rewrites._launch import CLUSTER, launches
from rocdl_build.spec import shipped
from rocdl_build.worker import bindings, ops, toolkit
from rocdl_build.worker.back_end import gpu, run_back_end
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Failed, Log, Refusal
from rocdl_build.worker.ops import Op


def run(job: HostJob, log: Log, blobs: Blobs) -> Files:
    modules = [ir.Module.parse(data) for data in job.modules]
    texts = {_embed_bundles(module.operation, job.bundles) for module in modules}
    top = modules[0].operation
    if len(texts) > 1:
        raise Refusal(top, "the host code differs between targets, so no one host module serves them all")
    if not any(map(ops.has_body, ops.children(top, "llvm.func"))):
        raise Refusal(top, "a host object is asked for, and the source has no host function")
    for launch in launches(top):
        if launch.operands(CLUSTER):
            message = f"'{launch.names[1]}' is launched with clusters, which MLIR's ROCm runtime cannot do"
            raise Refusal(launch.op, f"{message}; launch it through HIP, and ask for no host object")
    return Files({"host.mlir": blobs.add(texts.pop()), "host.o": blobs.add(_compile(top, log))})


def _embed_bundles(top: Op, bundles: Mapping[str, bytes]) -> bytes:
    for binary in ops.children(top, "gpu.binary"):
        if (bundle := bundles.get(ops.symbol(binary))) is not None:
            fat_binary = gpu.ObjectAttr(ir.Attribute.parse('#gpu.object<#rocdl.target, "">'))
            embedded = gpu.ObjectAttr.get(fat_binary.target, fat_binary.format, bundle)
            binary.attributes["objects"] = ir.ArrayAttr.get([embedded])
    return ops.text(top)


def _compile(top: Op, log: Log) -> bytes:
    """MLIR's JIT would tune for this machine's CPU and drop the constructors that load the GPU module.

    So the GPU serialiser writes bitcode for the host's triple, and lld's LTO makes the object.
    """
    # Making a JIT is the only way to have LLVM register the host's target.
    bindings.submodule("_mlir_libs._mlirExecutionEngine").ExecutionEngine(ir.Module.create())
    host = shipped.mlir_facts()["host"]
    _hide_printf(top)
    holder = ir.Module.parse(f"gpu.module @host [{host['target']}] {{ llvm.module_flags [{host['flags']}] }}")
    for op in ops.children(top):
        ops.adopt(ops.children(holder.operation)[0], op)
    Path("host.bc").write_bytes(run_back_end(holder.operation, {"format": "llvm"}, log))
    if subprocess.run([toolkit.LINKER, "-r", "host.bc", "-o", "host.o"], check=False).returncode:
        raise Failed("the linker could not compile the host module")
    return Path("host.o").read_bytes()


def _hide_printf(top: Op) -> None:
    """The serialiser would link the device's libraries for it. LLVM drops a name's leading \\x01 from its symbol."""
    for function in ops.children(top, "llvm.func"):
        if ops.symbol(function) == "printf" and not ops.has_body(function):
            for user in ops.children(top):
                ir.SymbolTable.replace_all_symbol_uses("printf", "\x01printf", user)
            ir.SymbolTable.set_symbol_name(function, "\x01printf")
