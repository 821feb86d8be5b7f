"""Refuses a transform when it meets an op that it would leave wrong.

Only the interpreter knows what a handle holds, so the script is made to remark on such ops as it meets them.
"""

import msgspec

from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log
from rocdl_build.worker.ops import Op

_SEEN = "rocdl-build.refused: "
_WRONG_INDEX = "changes the loops of this op and would leave this linalg.index wrong; pass the indices in as a tensor"
_FOR_EACH = """module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @model(
      %targets: {handle} {{transform.readonly}}, %second: {second} {{transform.readonly}}) {{
    transform.foreach %targets : {handle} {{
    ^bb0(%target: {handle}):
      {body}
    }}
    transform.yield
  }}
}}"""


def insert(transform: Op, body: str) -> None:
    """Ahead of it, for each %target that it has. %second is its next operand, or else its first again."""
    targets, second = (ops.operands(transform) * 2)[:2]
    model = ir.Module.parse(_FOR_EACH.format(handle=targets.type, second=second.type, body=body))
    loop = ops.find(model.operation, "transform.foreach")[0]
    arguments = list(loop.block.arguments)
    loop.move_before(transform)
    for argument, operand in zip(arguments, (targets, second), strict=True):
        argument.replace_all_uses_with(operand)


def refusal(transform: Op, cause: str) -> str:
    """The line of a script that refuses the transform at each op in %found."""
    return f'transform.debug.emit_remark_at %found, "{_SEEN}{transform.name} {cause}" : !transform.any_op'


def add(transform: Op, criterion: str, cause: str) -> None:
    """`criterion` is that of a transform.structured.match, in the transform's targets."""
    handle = ops.operands(transform)[0].type
    match = f"%found = transform.structured.match {criterion} in %target : ({handle}) -> !transform.any_op"
    insert(transform, f"{match}\n{refusal(transform, cause)}")


def add_for_indices(script: Op) -> None:
    for transform in ops.find(script, *shipped.mlir_facts()["transforms"]["forget-indices"]):
        add(transform, 'ops{["linalg.index"]}', _WRONG_INDEX)


def stop_if_seen(log: Log) -> None:
    for position, item in enumerate(log.items):
        if item.message.startswith(_SEEN):
            cause = item.message.removeprefix(_SEEN)
            log.items[position] = msgspec.structs.replace(item, severity="error", message=cause)
    log.stop_on_error()
