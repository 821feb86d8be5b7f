"""Refuses a transform that would give a linalg op other loops and leave its linalg.index ops as they were.

Only the interpreter knows what a handle holds, so the script is made to remark on such ops as it meets them.
"""

import msgspec

from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log
from rocdl_build.worker.ops import Op

_WRONG = "changes the loops of this op and would leave this linalg.index wrong; pass the indices in as a tensor"
_LOOKOUT = """transform.sequence failures(propagate) {{
^bb0(%targets: {handle}):
  transform.foreach %targets : {handle} {{
  ^bb0(%target: {handle}):
    %indices = transform.structured.match ops{{["linalg.index"]}} in %target : ({handle}) -> !transform.any_op
    transform.debug.emit_remark_at %indices, "{message}" : !transform.any_op
  }}
}}"""


def add_lookouts(script: Op) -> None:
    for op in ops.find(script, *shipped.mlir_facts()["forget-indices"]):
        targets = ops.operands(op)[0]
        model = ir.Module.parse(_LOOKOUT.format(handle=targets.type, message=f"{op.name} {_WRONG}"))
        (loop,) = ops.find(model.operation, "transform.foreach")
        loop.clone(ip=ir.InsertionPoint(op)).operation.operands[0] = targets


def stop_if_seen(log: Log) -> None:
    log.items = [
        msgspec.structs.replace(item, severity="error") if item.message.endswith(_WRONG) else item for item in log.items
    ]
    log.stop_on_error()
