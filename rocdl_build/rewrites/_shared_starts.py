"""Has a schedule refused if it fuses an op into a loop that starts from that op's own `outs`, and both need it.

MLIR makes the op read the loop's tensor in the place of its `outs`, though other tiles have been written there.
"""

from __future__ import annotations

from rocdl_build.spec import shipped
from rocdl_build.worker import lookouts, ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

MARK = "rocdl_build.shares_its_start"
_SHARED = "would make this op add to the loop's results, since both have one `outs`; give it a fill or copy of its own"
# The loop has the op's `outs` if that adds nothing to the set of its operands.
_IF_SHARED = """transform.sequence %target : {handle} failures(suppress) {{
^bb0(%candidate: {handle}):
  transform.sequence %candidate : {handle} failures(propagate) {{
  ^bb0(%op: {handle}):
    %own = transform.get_operand %op[-1] : ({handle}) -> !transform.any_value
    %all = transform.get_operand %second[all] : ({loop}) -> !transform.any_value
    %loops = transform.merge_handles deduplicate %all : !transform.any_value
    %both = transform.merge_handles deduplicate %all, %own : !transform.any_value
    %before = transform.num_associations %loops : (!transform.any_value) -> !transform.param<i64>
    %after = transform.num_associations %both : (!transform.any_value) -> !transform.param<i64>
    transform.match.param.cmpi eq %before, %after : !transform.param<i64>
    %found = transform.structured.match attributes {{{mark}}} in %op : ({handle}) -> !transform.any_op
    {refusal}
  }}
}}"""


def add_lookouts(script: Op, top: Op) -> None:
    fusers = ops.find(script, *shipped.mlir_facts()["transforms"]["fuse-into-loop"])
    for end in ops.find(top, "linalg.yield") if fusers else ():
        if _is_at_risk(ops.parent(end)):
            # The body outlasts a change from a named op to a generic one.
            end.attributes[MARK], end.location = ir.UnitAttr.get(), ops.parent(end).location
    for transform in fusers:
        handle, loop = (operand.type for operand in ops.operands(transform))
        refusal = lookouts.refusal(transform, _SHARED)
        lookouts.insert(transform, _IF_SHARED.format(handle=handle, loop=loop, mark=MARK, refusal=refusal))


def _is_at_risk(op: Op) -> bool:
    """Not if each element is read just before a later op overwrites that same one, as in a layer with one `outs`."""
    if not _reads_outs(op):
        return False
    start = ops.operands(op)[-1]
    seen: set[tuple[Value, bool]] = set()
    waiting = [(result, False) for result in ops.results(op)]
    while waiting:
        tensor, has_moved = waiting.pop()
        for use in tensor.uses:
            user = use.owner.operation
            moves = has_moved or not _keeps_places(user, use.operand_number)
            if _is_structured(user) and ops.operands(user)[-1] == start and (moves or _reads_outs(user)):
                return True
            new = {(result, moves) for result in ops.results(user)} - seen
            seen |= new
            waiting += new
    return False


def _is_structured(op: Op) -> bool:
    return op.name.startswith("linalg.") and bool(ops.regions(op))


def _reads_outs(op: Op) -> bool:
    arguments = list(ops.body(op).arguments)
    return len(arguments) == len(ops.operands(op)) and any(list(last.uses) for last in arguments[-1:])


def _keeps_places(user: Op, position: int) -> bool:
    """Whether each element of that operand goes only into the result's element at the same place."""
    if not _is_structured(user):
        return False
    if position == len(ops.operands(user)) - 1:
        return True
    if "indexing_maps" in user.attributes:
        maps = list(ir.ArrayAttr(user.attributes["indexing_maps"]))
        return maps[position] == maps[-1]
    return not _reads_outs(user) and not {"permutation", "dimensions"} & set(ops.attributes(user))
