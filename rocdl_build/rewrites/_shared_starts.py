"""Has a schedule refused if it fuses an op into a loop that starts from that op's own `outs`, where that is not safe.

MLIR gives the op the loop's tensor in the place of its `outs`, though other tiles have been written there. If the fill
of that tensor is fused too, only the op that was fused last gets it.
"""

from __future__ import annotations

from rocdl_build.rewrites import _flow
from rocdl_build.spec import shipped
from rocdl_build.worker import lookouts, ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

MARK = "rocdl_build.shares_its_start"
_SHARED = "can lose the values in this op's `outs`, which the loop has too; give it a fill or copy of its own"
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
        if ops.results(ops.parent(end)) and _is_at_risk(ops.parent(end)):
            # The body outlasts a change from a named op to a generic one.
            end.attributes[MARK], end.location = ir.UnitAttr.get(), ops.parent(end).location
    for transform in fusers:
        handle, loop = (operand.type for operand in ops.operands(transform))
        refusal = lookouts.refusal(transform, _SHARED)
        lookouts.insert(transform, _IF_SHARED.format(handle=handle, loop=loop, mark=MARK, refusal=refusal))


def _is_at_risk(op: Op) -> bool:
    """A layer with one `outs` is safe: its first op alone reads that, and later ones overwrite the same elements."""
    start = ops.operands(op)[-1]
    users = _flow.users(start)
    others = [user for user in users if user != op and _is_structured(user) and ops.operands(user)[-1] == start]
    if any(_reads_outs(other) and op not in {later for later, _ in _followers(other)} for other in others):
        return True
    return _reads_outs(op) and any(has_moved and later in others for later, has_moved in _followers(op))


def _followers(op: Op) -> set[tuple[Op, bool]]:
    """The ops that its results reach, each with whether the elements have changed places by then."""
    found: set[tuple[Op, bool]] = set()
    waiting = [(op, False)]
    while waiting:
        maker, has_moved = waiting.pop()
        uses = [(use.owner.operation, use.operand_number) for result in ops.results(maker) for use in result.uses]
        new = {(user, has_moved or not _keeps_places(user, position)) for user, position in uses} - found
        found |= new
        waiting += new
    return found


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
