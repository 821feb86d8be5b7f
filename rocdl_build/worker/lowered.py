"""Checks that IR is fit for LLVM, whichever pipeline made it."""

from collections.abc import Sequence

import msgspec

from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Log, Refusal, at_op
from rocdl_build.worker.ops import Op

_WITHOUT_HOST = "the option device-only builds the kernels alone: --set device-only=true"
_CAST = "builtin.unrealized_conversion_cast"


def check(everything: Sequence[Op], side: str, log: Log) -> None:
    names = {op.name for op in everything}
    left = names - ops.matching(names, shipped.mlir_facts()["lowered"][side])
    if left != {_CAST}:
        left.discard(_CAST)  # mostly the trace of another unlowered op
    for op in everything:
        if op.name in left:
            left.remove(op.name)
            types = f" from {op.operands[0].type} to {op.results[0].type}" if op.name == _CAST and op.operands else ""
            error = at_op(op, "error", f"{op.name}{types} was left unlowered on the {side}")
            is_first_on_host = side == "host" and not log.failed
            log.add(msgspec.structs.replace(error, notes=(_WITHOUT_HOST,)) if is_first_on_host else error)
    log.stop_on_error()


def check_workgroup_memory(everything: Sequence[Op]) -> None:
    for op in everything:
        if op.name == "llvm.alloca" and str(op.result.type) == "!llvm.ptr<3>":
            raise Refusal(
                op,
                "workgroup memory is used and not reserved: an alloca gets no LDS; "
                "use the rocdl pipeline, or a workgroup attribution",
            )
