"""Lifts a block-wide op out of the branches that only some threads take, since it needs barriers."""

from __future__ import annotations

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _divergence, _effects
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Type, Value

_WAY_OUT = "or mark it `uniform` if all threads agree"


def stand_in_for(op: Op) -> Op:
    """Takes the place of an op while it moves. Its operands are the value, and whether this thread takes part."""
    operands = [ops.operands(op)[0], b.constant(1, b.integer(1))]
    vouched = {_divergence.VOUCHED: ir.UnitAttr.get()}
    return b.create("builtin.unrealized_conversion_cast", [ops.result(op).type], operands, **vouched)


def lift(stand_in: Op) -> None:
    """Afterwards every thread that enters the function reaches `stand_in`."""
    while any(map(_divergence.splits_threads, _divergence.nesting(stand_in))):
        parent = ops.parent(stand_in)
        if parent.name != "scf.if":
            where = "branches" if parent.name in _effects.FUNCTIONS else parent.name
            raise Refusal(
                stand_in,
                "gpu.all_reduce needs barriers, and threads may differ in how often they get here; "
                f"move it out of the {where} around it, {_WAY_OUT}",
            )
        _split(parent, stand_in)


def require_called_by_all(stand_in: Op) -> None:
    function = ops.enclosing(stand_in, *_effects.FUNCTIONS)
    if _divergence.call_by_some(function) is not None:
        raise Refusal(
            stand_in,
            f"gpu.all_reduce needs barriers, and only some threads may call @{ops.symbol(function)}, which is not "
            f"inlined; let it be inlined, call it outside of branches and loops, {_WAY_OUT}",
        )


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
