"""The job that writes a gpu module's assembly or LLVM IR."""

from rocdl_build.digests import Blobs
from rocdl_build.protocol import Listing, ListingJob
from rocdl_build.worker import bindings, ops
from rocdl_build.worker.back_end import prepare, run_back_end
from rocdl_build.worker.diagnostics import Log
from rocdl_build.worker.linking.checks import check_linking
from rocdl_build.worker.llvm_flags import apply_flags


def run(job: ListingJob, log: Log, blobs: Blobs) -> Listing:
    holder, options = prepare(job.input)
    if job.listing == "assembly":
        check_linking(holder.operation, job.input, options, log)
        apply_flags(ops.children(holder.operation)[0], log)
        return Listing(blobs.add(run_back_end(holder.operation, options | {"format": "isa"}, log)))
    llvm = bindings.submodule("_mlir_libs._mlirDialectsLLVM")
    return Listing(blobs.add(llvm.translate_module_to_llvmir(ops.children(holder.operation)[0]).encode()))
