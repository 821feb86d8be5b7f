"""Copies what is read of a to_tensor whose buffer is written while it is in use, or refuses it.

A thread may see a large buffer of which others write parts, so it must copy no more than it reads.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence

from rocdl_build.rewrites import _effects, _mapping, _tensors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._tensors import MATERIALIZE, TO_TENSOR
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value

_CHANGES = (
    "the buffer is written while this tensor is in use, and the tensor would change with it; "
    "make tensors of subviews, or keep its value with bufferization.alloc_tensor() copy"
)


class ChangingTensors(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return (TO_TENSOR,)

    def apply(self, top: Op) -> None:
        for op in ops.find(top, TO_TENSOR):
            if not _tensors.can_change(op, functools.partial(_may_give_a_view, "writable" in op.attributes)):
                continue
            parts = _parts_read(op, _before_first_write(op), _whole_readers(op))
            is_static = all(_tensors.is_static(ops.result(part)) for part in parts or ())
            if not parts or not is_static or _tensors.may_be_a_destination(op):
                raise Refusal(op, _CHANGES)
            for part in parts:
                _tensors.use_a_copy(part)


def _may_give_a_view(is_writable: bool, op: Op, views: set[Value]) -> bool:
    """A linalg op's results are in the buffers of its last operands, or in copies of those."""
    if not op.name.startswith("linalg.") or not ops.results(op):
        return True
    return is_writable and not views.isdisjoint(ops.operands(op)[-len(ops.results(op)) :])


def _before_first_write(to_tensor: Op) -> list[Op]:
    later = _tensors.with_branches_opened(_tensors.ops_after(to_tensor))
    return list(itertools.takewhile(lambda op: not _tensors.writes_buffer_of(to_tensor, op), later))


def _whole_readers(to_tensor: Op) -> Callable[[Op], bool]:
    """Tells the ops that take all of their operand. To update a part takes a copy of all, unless it is writable."""
    if "writable" not in to_tensor.attributes:
        return lambda user: not _reads_a_part(user)
    # With a copy, a mapped loop on it would no longer be spread.
    if _mapping.mapped_loops(ops.enclosing(to_tensor, "gpu.launch", *_effects.FUNCTIONS)):
        return lambda user: False
    return lambda user: bool(ops.matching([user.name], (MATERIALIZE, "linalg.*")))


def _reads_a_part(user: Op) -> bool:
    return _effects.is_in(user, "tensors.views", "tensors.partial-reads")


def _parts_read(maker: Op, early: Sequence[Op], takes_whole: Callable[[Op], bool]) -> list[Op] | None:
    """The op itself or views of it. None if what is read is not known before the buffer is written."""
    users, parts = _tensors.users_of_elements(maker), []
    if any(map(takes_whole, users)):
        return [maker]
    if not all(user in early and _reads_a_part(user) for user in users):
        return [maker] if maker.name == "tensor.extract_slice" else None
    for user in users:
        if _effects.is_in(user, "tensors.views"):
            if (own := _parts_read(user, early, takes_whole)) is None:
                return None
            parts += own
    return parts
