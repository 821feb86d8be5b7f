"""Lifts a block-wide op out of the branches that only some threads take, since it needs barriers."""

from __future__ import annotations

from collections.abc import Iterable

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Type, Value

_SAME_FOR_BLOCK = {"gpu.block_id", "gpu.block_dim", "gpu.grid_dim", "gpu.num_subgroups", "gpu.subgroup_size"}
_SAME_FOR_SAME_OPERANDS = ("arith.", "math.", "index.", "affine.", "vector.", "memref.", "ub.")
_OWN_TO_THREAD = ("memref.alloc", "memref.atomic", "memref.generic_atomic")
# How many operands, from the first, decide whether and how often an op runs its regions.
_DECIDING_OPERANDS = {"scf.if": 1, "scf.index_switch": 1, "scf.for": 3}
# Stands for the op while it moves: takes the value and whether this thread takes part.
STAND_IN = "builtin.unrealized_conversion_cast"


def _inputs(value: Value) -> list[Value] | None:
    """The values that decide this one, or None if it can differ between threads regardless."""
    op = b.producer(value)
    if op is None:
        return _argument_inputs(ir.BlockArgument(value))
    if op.name in _SAME_FOR_BLOCK or op.name in ("gpu.all_reduce", STAND_IN):
        return []
    if op.name.startswith(_SAME_FOR_SAME_OPERANDS) and not op.name.startswith(_OWN_TO_THREAD):
        return ops.operands(op)
    return _control_flow_inputs(op)


def _argument_inputs(argument: ir.BlockArgument[ir.Type]) -> list[Value] | None:
    block = argument.owner
    op = block.owner.operation
    if ops.is_kernel(op) and block == ops.body(op):
        # Past the arguments come the attributions, and a private one is each thread's own.
        return [] if argument.arg_number < len(ops.argument_types(op)) else None
    if op.name == "scf.for" and argument.arg_number == 0:
        return _deciding_operands(op)
    return _control_flow_inputs(op)


def _control_flow_inputs(op: Op) -> list[Value] | None:
    if op.name not in ("scf.for", "scf.if", "scf.while"):
        return None
    inputs = ops.operands(op)
    for child in ops.children(op):
        if child.name in ("scf.yield", "scf.condition"):
            inputs += ops.operands(child)
    return inputs


def _deciding_operands(op: Op) -> list[Value]:
    return ops.operands(op)[: _DECIDING_OPERANDS.get(op.name, 0)]


def is_uniform(*values: Value) -> bool:
    seen: set[Value] = set()
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if value in seen:
            continue
        seen.add(value)
        inputs = _inputs(value)
        if inputs is None:
            return False
        waiting += inputs
    return True


def _reachable(start: Iterable[ir.Block], without: ir.Block | None = None) -> list[ir.Block]:
    found: list[ir.Block] = []
    waiting = list(start)
    while waiting:
        block = waiting.pop()
        if block != without and block not in found:
            found.append(block)
            waiting += block.successors
    return found


def _is_passed_once(block: ir.Block) -> bool:
    """Whether every way through the region goes through `block`, and none comes back to it."""
    around = _reachable([block.region.blocks[0]], without=block)
    can_be_avoided = any(len(other.successors) == 0 for other in around)
    return not can_be_avoided and block not in _reachable(block.successors)


def _diverges(op: Op) -> bool:
    """Whether the op that holds `op` can run it for some of its threads and not for others."""
    parent = ops.parent(op)
    if len(op.block.region.blocks) > 1 and not _is_passed_once(op.block):
        jumps = [child for child in ops.children(parent) if len(child.successors) > 1]
        return not is_uniform(*(ops.operands(jump)[0] for jump in jumps))
    if parent.name == "scf.while":
        condition = ops.children(parent, "scf.condition")[0]
        return not is_uniform(ops.operands(condition)[0])
    return not is_uniform(*_deciding_operands(parent))


def _nesting(op: Op) -> list[Op]:
    """`op` and the ops around it, short of its function."""
    chain = []
    while ops.parent(op).name != "gpu.module":
        chain.append(op)
        op = ops.parent(op)
    return chain


def lift(stand_in: Op) -> None:
    """Afterwards every thread of the block reaches `stand_in`."""
    while any(map(_diverges, _nesting(stand_in))):
        parent = ops.parent(stand_in)
        if parent.name != "scf.if":
            raise Refusal(
                stand_in,
                "gpu.all_reduce needs barriers, and threads may differ in how often they get here; "
                "move it out of the loop, or mark it `uniform` if they all agree",
            )
        _split(parent, stand_in)


def _split(branch: Op, stand_in: Op) -> None:
    """if c { A; op; B } else { C } becomes if c { A }; op where c; if c { B } else { C }."""
    block = stand_in.block
    members = [op.operation for op in block.operations]
    earlier = members[: members.index(stand_in)]
    values = [result for op in earlier for result in ops.results(op)]
    with b.before(branch):
        taken = ops.operands(branch)[0]
        if block != ops.body(branch):
            taken = b.arith("xori", taken, 1)

        def first_part() -> b.Values:
            for op in earlier:
                ir.InsertionPoint.current.insert(op.detach_from_parent())
            return values

        def skipped() -> b.Values:
            return [_placeholder(value.type) for value in values]

        results = b.branch(taken, [value.type for value in values], first_part, skipped)
        for old, new in zip(values, results, strict=True):
            _replace_outside(old, new)
        taking_part = ops.operands(stand_in)[1]
        stand_in.operands[1] = b.select(taken, taking_part, b.constant(0, taken.type))
    stand_in.move_before(branch)


def _placeholder(kind: Type) -> Value:
    """For a value that a thread skips. Branching on poison is undefined, so a condition is false instead."""
    return b.constant(0, kind) if kind == b.integer(1) else b.poison(kind)


def _replace_outside(old: Value, new: Value) -> None:
    """Uses of `old` become uses of `new`, but not those inside the op that makes `new`."""
    maker = ir.OpResult(new).owner.operation
    for use in list(old.uses):
        user = use.owner.operation
        if not ops.is_inside(user, maker):
            user.operands[use.operand_number] = new
