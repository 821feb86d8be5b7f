"""Whether the buffers that one allocation makes can be in use at the same time."""

from __future__ import annotations

from rocdl_build.rewrites import _effects
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

_STORES = ("memref.store", "llvm.store")


def can_meet_itself(allocation: Op) -> bool:
    """It can if the op runs again while the buffer, a view of it or its address is still to be had."""
    return not _runs_at_most_once(allocation) and bool(_ways_out(allocation))


def reaches_the_next_trip(allocation: Op) -> bool:
    is_in_loop = _effects.is_in(ops.parent(allocation), "regions.counted-loops")
    return is_in_loop and any(user.has_trait(ir.IsTerminatorTrait) for user in _ways_out(allocation))


def is_in_recursion(op: Op, module: Op) -> bool:
    function = ops.enclosing(op, *_effects.FUNCTIONS)
    return ops.symbol(function) in map(_effects.callee, _effects.with_callees(function, module))


def _ways_out(allocation: Op) -> list[Op]:
    carriers, found = [ops.result(allocation)], []
    for carrier in carriers:
        for use in carrier.uses:
            user = use.owner.operation
            if _lets_out(user, use.operand_number, allocation):
                found.append(user)
            else:
                carriers += [each for each in _handed_on(user, carrier) if each not in carriers]
    return found


def _runs_at_most_once(op: Op) -> bool:
    holder = ops.parent(op)
    if op.block != op.block.region.blocks[0]:
        return False
    if holder.name in _effects.FUNCTIONS:
        return ops.is_kernel(holder)
    return _effects.is_in(holder, "regions.always", "regions.branches") and _runs_at_most_once(holder)


def _lets_out(user: Op, position: int, allocation: Op) -> bool:
    if user.has_trait(ir.IsTerminatorTrait):
        return bool(ops.parent(user) == ops.parent(allocation))
    return user.name in _STORES and position == 0


def _handed_on(user: Op, carrier: Value) -> list[Value]:
    """The values through which the user can pass the buffer on."""
    holder = ops.parent(user) if user.has_trait(ir.IsTerminatorTrait) else user
    bodies = [holder]
    if name := _effects.callee(user):
        bodies = [each for each in ops.children(ops.enclosing(user, "gpu.module")) if ops.symbol(each) == name]
    arguments = [each for op in bodies for region in ops.regions(op) for block in region for each in block.arguments]
    takes_address = user.name in ("memref.extract_aligned_pointer_as_index", "llvm.ptrtoint")
    if takes_address or not _is_reference(carrier):
        return [*ops.results(holder), *arguments]
    return [each for each in (*ops.results(holder), *arguments) if _is_reference(each)]


def _is_reference(value: Value) -> bool:
    is_buffer = isinstance(value.type, ir.MemRefType | ir.UnrankedMemRefType)
    return is_buffer or str(value.type).startswith("!llvm.ptr")
