"""The threads that run a mapped loop's body together, a block or a wave, and how they make a step happen once."""

from __future__ import annotations

from collections.abc import Collection

from rocdl_build.rewrites import _accesses, _divergence, _effects, _lanes
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _matrices as mma
from rocdl_build.rewrites._accesses import GLOBAL, PRIVATE, WORKGROUP
from rocdl_build.rewrites._mapping import BLOCK
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value


def accesses_in(op: Op) -> _accesses.Accesses:
    return _accesses.accesses_of(_effects.with_callees(op, ops.enclosing(op, "gpu.module")))


def wait_around(op: Op, team: str, within: Op) -> None:
    """Makes the team meet before and after `op`, unless nothing in `within` uses shared memory on that side."""
    for is_after in (False, True):
        neighbours = _neighbours(op, is_after)
        if _may_use_memory(op, is_after, within) and not (neighbours and _is_meeting(neighbours[0], team)):
            with ir.InsertionPoint.after(op) if is_after else ir.InsertionPoint(op), op.location:
                _meet(team)


def _scope(team: str) -> ir.Attribute:
    return ir.Attribute.parse(f"#gpu.barrier_scope<{'workgroup' if team == BLOCK else 'subgroup'}>")


def _meet(team: str) -> None:
    b.create("gpu.barrier", scope=_scope(team))


def _is_meeting(op: Op, team: str) -> bool:
    return op.name == "gpu.barrier" and not ops.operands(op) and ops.attributes(op) == {"scope": _scope(team)}


def _neighbours(op: Op, is_after: bool) -> list[Op]:
    """The ops on one side in its block, nearest first."""
    members = [member.operation for member in op.block.operations]
    position = members.index(op)
    return members[position + 1 :] if is_after else members[:position][::-1]


def _may_use_memory(op: Op, is_after: bool, within: Op) -> bool:
    if ops.parent(op) != within or len(op.block.region.blocks) > 1:
        return True
    if within.name in _effects.FUNCTIONS:
        if not ops.is_kernel(within):
            return True
    elif is_after and accesses_in(within).written(WORKGROUP):
        return True  # the next iteration uses the same LDS
    found = [accesses_in(neighbour) for neighbour in _neighbours(op, is_after)]
    return any(buffer.space != PRIVATE for each in found for buffer in each.reads | each.writes)


def write_once(holder: Op, team: str, shared_out: Collection[Op], within: Op) -> None:
    """Leaves what `holder` does to shared memory to the team's first thread, but for the loops in `shared_out`."""
    for op in ops.children(holder):
        accesses = accesses_in(op)
        if op in shared_out or not accesses.written(WORKGROUP, GLOBAL):
            continue
        inner = _effects.with_callees(op, ops.enclosing(op, "gpu.module"))
        own = {result for member in inner for result in ops.results(member)}
        needs_everyone = any(buffer.identity not in own for buffer in accesses.written(PRIVATE)) or any(
            member in shared_out or member.name in mma.OPS or _effects.is_in(member, "block-wide") for member in inner
        )
        if op.name == mma.STORE:
            _by_first_wave(op, team, within)
        elif not needs_everyone:
            _by_first_thread(op, team, within)
        elif ops.regions(op):
            write_once(op, team, shared_out, within)
        else:
            raise Refusal(
                op,
                f"{op.name} must happen once for each iteration of the mapped loop, and yet all threads of the {team} "
                "have a part in it; let it be inlined, or keep its private buffers, barriers and matrices apart from "
                "its writes",
            )


def store_matrices_once(holder: Op, shared_out: Collection[Op]) -> None:
    """Where threads are told apart, a matrix that all waves would store in one place is still left to the first."""
    for op in ops.find(holder, mma.STORE):
        is_for_all = not any(ops.is_inside(op, loop) for loop in shared_out) and _divergence.is_reached_by_all(op)
        if is_for_all and _divergence.is_uniform(*ops.operands(op)[1:]):
            _by_first_wave(op, BLOCK, holder)


def _by_first_wave(op: Op, team: str, within: Op) -> None:
    if team != BLOCK:
        return
    with b.before(op):
        b.branch(b.compare("eq", b.value("gpu.subgroup_id", b.index()), 0), [], list)
    branch = b.previous(op)
    op.move_before(ops.children(branch)[0])
    wait_around(branch, team, within)


def _by_first_thread(op: Op, team: str, within: Op) -> None:
    results = [result for result in ops.results(op) if list(result.uses)]
    with b.before(op):
        rank = _lanes.thread_index(op) if team == BLOCK else b.value("gpu.lane_id", b.index())
        kinds = [result.type for result in results]
        given = b.branch(b.compare("eq", rank, 0), kinds, lambda: results, lambda: list(map(b.poison, kinds)))
    branch = b.previous(op)
    with b.before(op):
        for result, own in zip(results, given, strict=True):
            b.replace_outside(result, _from_first_thread(own, rank, team), branch)
    op.move_before(ops.children(branch)[0])
    wait_around(branch, team, within)


def _from_first_thread(source: Value, rank: Value, team: str) -> Value:
    vouched = {_divergence.VOUCHED: ir.UnitAttr.get()}
    if team != BLOCK:
        mode = ir.Attribute.parse("#gpu<broadcast first_active_lane>")
        return b.value("gpu.subgroup_broadcast", source.type, source, broadcast_type=mode, **vouched)
    space = ir.Attribute.parse(b.WORKGROUP_SPACE)
    module = ops.enclosing(ir.OpResult(source).owner.operation, "gpu.module")
    slot = b.workgroup_buffer(module, ir.MemRefType.get([], source.type, memory_space=space))
    b.branch(b.compare("eq", rank, 0), [], lambda: ops.results(b.create("memref.store", [], [source, slot])))
    _meet(team)
    shared = b.value("memref.load", source.type, slot)
    _meet(team)
    return shared
