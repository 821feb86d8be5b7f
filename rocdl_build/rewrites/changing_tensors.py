"""Copies what is read of a to_tensor whose buffer is written while it is in use, or warns.

A thread may see a large buffer of which others write parts, so it must copy no more than it reads.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from rocdl_build.rewrites import _effects, _tensors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._tensors import MATERIALIZE, TO_TENSOR
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op
from rocdl_build.worker.warning import warn

_CHANGES = (
    "the buffer is written while this tensor is in use, and the tensor changes with it; "
    "make tensors of subviews, or keep its value with bufferization.alloc_tensor() copy"
)


class ChangingTensors(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return (TO_TENSOR,)

    def apply(self, top: Op) -> None:
        for op in filter(_tensors.can_change, ops.find(top, TO_TENSOR)):
            parts = _parts_read(op)
            if parts and all(map(_has_static_shape, parts)) and not _tensors.may_be_a_destination(op):
                for part in parts:
                    _tensors.use_a_copy(part)
            else:
                warn(op, _CHANGES)


def _parts_read(to_tensor: Op) -> list[Op]:
    """The op itself or its slices. Nothing if what is read is not known before the buffer is written."""
    users = [use.owner.operation for use in ops.result(to_tensor).uses if use.owner.operation.name != "tensor.dim"]
    if any(_takes_whole(user, to_tensor) for user in users):
        return [to_tensor]
    later = _tensors.ops_after(to_tensor)
    early = list(itertools.takewhile(lambda op: not _tensors.writes_buffer_of(to_tensor, op), later))
    if all(user in early and user.name in ("tensor.extract_slice", "tensor.extract") for user in users):
        return [user for user in users if user.name == "tensor.extract_slice"]
    return []


def _takes_whole(user: Op, to_tensor: Op) -> bool:
    """To update a part of a tensor takes a copy of it, unless it is writable."""
    if "writable" in to_tensor.attributes:
        return bool(ops.matching([user.name], (MATERIALIZE, "linalg.*")))
    return not _effects.is_in(user, "tensors.views", "tensors.partial-reads")


def _has_static_shape(maker: Op) -> bool:
    return ir.ShapedType(ops.result(maker).type).has_static_shape
