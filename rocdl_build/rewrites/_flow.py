"""Follows a value forwards, to the ops that can get it. Where in doubt, it finds too many."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec

from rocdl_build.rewrites._launch import ARGUMENTS, Launch, member
from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

FUNCTIONS = ("func.func", "llvm.func", "gpu.func", "async.func")
_LAUNCH = "gpu.launch_func"
CALLS = ("func.call", "llvm.call", "async.call")


def users(value: Value) -> list[Op]:
    return [use.owner.operation for use in value.uses]


def is_return(op: Op) -> bool:
    return op.has_trait(ir.IsTerminatorTrait) and not len(op.successors) and ops.parent(op).name in FUNCTIONS


def handed_on(value: Value, user: Op) -> list[Value]:
    """What `user` can make of `value` by control flow alone, within its function."""
    if len(user.successors):
        found: list[Value] = [argument for block in user.successors for argument in block.arguments]
    elif is_return(user):
        found = []
    else:
        holder = ops.parent(user) if user.has_trait(ir.IsTerminatorTrait) else user
        entries = [region.blocks[0] for region in ops.regions(holder) if len(region.blocks)]
        found = [*ops.results(holder), *(argument for block in entries for argument in block.arguments)]
    return [other for other in found if other.type == value.type]


def calls_of(function: Op) -> list[Op]:
    name = ops.symbol(function)
    parts = [part for part in ops.children(ops.parent(function)) if part.name in FUNCTIONS]
    return [op for part in parts for op in ops.find(part, *CALLS) if ops.attribute(op, "callee") == name]


def callee_of(call: Op) -> Op | None:
    """None unless it is known and has a body."""
    callee = member(ops.enclosing(call, "gpu.module", "builtin.module"), ops.attribute(call, "callee", ""))
    return callee if callee is not None and ops.has_body(callee) else None


class Access(msgspec.Struct, frozen=True):
    op: Op
    reads: bool
    writes: bool


def accesses(buffer: Value, into_kernels: bool) -> list[Access]:
    """Through views, control flow and calls. An op that is not known counts as both reading and writing."""
    ends = [
        (user, position) for user, position in _follow(buffer, into_kernels)[1] if user.name != _LAUNCH or into_kernels
    ]
    found = [Access(user, *_effects(user, position)) for user, position in ends]
    return [access for access in found if access.reads or access.writes]


def aliases(buffer: Value) -> list[Value]:
    """The host's values that can be it, or a view of it."""
    return _follow(buffer, into_kernels=False)[0]


def last_uses(buffer: Value) -> list[tuple[Value, Op]]:
    """The ops that do more with one of its aliases than hand it on."""
    return [(user.operands[position], user) for user, position in _follow(buffer, into_kernels=False)[1]]


def _follow(buffer: Value, into_kernels: bool) -> tuple[list[Value], list[tuple[Op, int]]]:
    """The aliases, and the operands at which the trail ends."""
    found, ends = [buffer], []
    for alias in found:
        for use in alias.uses:
            user, position = use.owner.operation, use.operand_number
            others = None if user.name == _LAUNCH and not into_kernels else _aliases(alias, user, position)
            if others is None:
                ends.append((user, position))
            else:
                found += [other for other in dict.fromkeys(others) if other not in found]
    return found, ends


def _aliases(buffer: Value, user: Op, position: int) -> list[Value] | None:
    """None if the trail ends at `user`."""
    if user.name in CALLS:
        callee = callee_of(user)
        return None if callee is None else [*ops.body(callee).arguments][position : position + 1]
    if user.name == _LAUNCH:
        launch = Launch(user)
        kernel = launch.kernel(ops.enclosing(user, "builtin.module"))
        if kernel is None or position not in launch.positions(ARGUMENTS):
            return None
        return [ops.body(kernel).arguments[launch.positions(ARGUMENTS).index(position)]]
    if is_return(user):
        return [result for call in calls_of(ops.parent(user)) for result in _buffers(ops.results(call))] or None
    if _is_listed(user, "views"):
        return _buffers(ops.results(user))
    if _is_listed(user, "control-flow"):
        return handed_on(buffer, user)
    return None


def _buffers(values: list[Value]) -> list[Value]:
    return [value for value in values if str(value.type).startswith(("memref<", "!llvm.ptr"))]


def _effects(op: Op, position: int) -> tuple[bool, bool]:
    """Whether it reads, and whether it writes."""
    facts = shipped.table("data/accesses")
    if _is_listed(op, "neither"):
        return False, False
    if _is_listed(op, "reads") or ops.matching([ops.attribute(op, "callee", "")], facts["reading-functions"]):
        return True, False
    if op.name in facts["writes"]:
        is_written = position == range(len(op.operands))[facts["writes"][op.name]]
        return not is_written, is_written
    if _is_listed(op, "inputs-first") and "operandSegmentSizes" in op.attributes:
        return True, position >= ops.integer_array(op, "operandSegmentSizes")[0]
    return True, True


def _is_listed(op: Op, key: str) -> bool:
    return bool(ops.matching([op.name], shipped.table("data/accesses")[key]))


def view_chain(buffer: Value) -> Iterator[Value]:
    """`buffer`, and then what each is a view of."""
    yield buffer
    owner = buffer.owner
    if not isinstance(owner, ir.Block) and _is_listed(owner.operation, "views"):
        for source in _buffers(ops.operands(owner.operation))[:1]:
            yield from view_chain(source)
