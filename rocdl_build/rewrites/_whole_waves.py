"""Lets a whole wave do what a branch leaves to some of its lanes, where no one can tell the difference.

A mapped loop over waves or blocks leaves its writes to the first thread, and a matrix needs them all.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _divergence, _effects
from rocdl_build.rewrites._agreement import Agreement
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op


def widen_branches_around(op: Op, launches: Sequence[tuple[int, Sequence[int] | None]]) -> None:
    """`launches` has each wave size and block, if that is known, with which the op can run."""

    def waves() -> list[Agreement]:
        return [Agreement(size, size, block) for size, block in launches]

    for holder in reversed(list(_divergence.nesting(op))):
        if holder.name != "scf.if" or all(wave.on(holder.operands[0]) for wave in waves()):
            continue
        if _only_reads_and_writes(holder) and all(_is_alike(holder, wave) for wave in waves()):
            with b.before(holder):
                holder.operands[0] = b.compare("ne", b.value("gpu.ballot", b.integer(64), holder.operands[0]), 0)


def _only_reads_and_writes(branch: Op) -> bool:
    """Lanes in step that write the same to one place leave what one of them would."""
    otherwise = [member for block in ops.regions(branch)[1].blocks for member in block.operations]
    return not len(branch.results) and len(otherwise) <= 1 and all(map(_can_be_repeated, ops.walk(branch)))


def _can_be_repeated(op: Op) -> bool:
    is_plain = _effects.is_in(op, "same-for-same-operands") and "atomic" not in op.name
    return is_plain or op.name in ("scf.for", "scf.if", "scf.yield")


def _is_alike(branch: Op, wave: Agreement) -> bool:
    operands = [operand for op in ops.walk(branch)[1:] for operand in ops.operands(op)]
    return wave.on_reaching(branch) and wave.on(*operands) and not wave.relies_on_x
