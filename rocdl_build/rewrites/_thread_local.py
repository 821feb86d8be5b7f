"""A thread's own elements of a matrix, such that each element is one thread's.

Where every group has a copy of a run, each owns a part of it. An insertion changes only the owner's copy, since threads
may insert by themselves.
"""

from __future__ import annotations

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _fragments, _vectors
from rocdl_build.rewrites import _matrices as mma
from rocdl_build.rewrites._fragments import GROUP, Layout
from rocdl_build.rewrites.trap_on_assert import trap_unless
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value


def is_possible(layout: Layout) -> bool:
    return not layout.is_padded and layout.length % layout.team.groups == 0


def extract(op: Op, layout: Layout) -> Value:
    number, position = _place(op, layout)
    chosen, *others = _fragments.runs_of(op.operands[0])
    for other_number, run in enumerate(others, 1):
        chosen = b.select(b.compare("eq", number, other_number), run, chosen)
    element = b.value("vector.extract", layout.matrix.stored, chosen, position, static_position=_dynamic())
    return mma.cast(element, ops.result(op).type)


def insert(op: Op, layout: Layout) -> Value:
    number, position = _place(op, layout)
    element, runs = mma.cast(op.operands[0], layout.matrix.stored), []
    for own_number, run in enumerate(_fragments.runs_of(op.operands[1])):
        changed = b.value("vector.insert", run.type, element, run, position, static_position=_dynamic())
        runs.append(b.select(b.compare("eq", number, own_number), changed, run))
    return _fragments.of_runs(runs)


def refreshed(run: Value, layout: Layout) -> Value:
    """A run with copies, with each part as its owner has it."""
    size = _owned(layout)
    for group in range(layout.team.groups):
        part = _fragments.picked(run, run, range(group * size, (group + 1) * size))
        part = layout.team.from_group(part, group, _fragments.member())
        for step in range(size):
            run = _vectors.with_part(run, _vectors.part(part, step), group * size + step)
    return run


def _owned(layout: Layout) -> int:
    """Of each run."""
    return layout.run // layout.team.groups if layout.has_copies else layout.run


def _place(op: Op, layout: Layout) -> tuple[Value, Value]:
    """The number of the run that the op's index means, and the position in it."""
    if not is_possible(layout):
        cause = f"{layout.team.lanes} lanes do not share {layout.matrix.rows}x{layout.matrix.columns} elements evenly"
        raise Refusal(op, f"{op.name} has no order for this matrix: {cause}; use sizes that are multiples of {GROUP}")
    index, size = ops.operands(op)[-1], _owned(layout)
    count = size * len(layout.starts)
    cause = f"the index of {op.name} must be below {count}, since {layout.team.lanes} lanes share this matrix"
    if (fixed := b.constant_of(index)) is None:
        trap_unless(b.compare("ult", index, count), cause, op.location)
    elif not 0 <= fixed < count:
        raise Refusal(op, cause)
    position = b.arith("remui", index, size)
    if layout.has_copies:
        position = b.arith("addi", position, b.arith("muli", layout.team.group(), size))
    return b.arith("divui", index, size), position


def _dynamic() -> ir.Attribute:
    return ir.DenseI64ArrayAttr.get([ir.ShapedType.get_dynamic_size()])
