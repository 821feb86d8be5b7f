"""Keeps a tensor a value where it meets a memref, ahead of the steps that fold and fuse."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _host, _tensors
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._tensors import MATERIALIZE, TO_BUFFER, TO_TENSOR
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


class TensorSnapshots(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return (TO_TENSOR, TO_BUFFER, MATERIALIZE)

    def apply(self, top: Op) -> None:
        for op in _host.find(top, TO_TENSOR):
            if _tensors.can_change(op) and not _tensors.may_be_a_destination(op):
                _tensors.use_a_copy(op)
        for op in _tensors.outside_gpu_modules(top, MATERIALIZE):
            if ops.results(op) and not list(ops.result(op).uses):
                raise Refusal(op, "nothing uses this result, so MLIR would drop the write; materialize in the memref")
        for op in _host.find(top, TO_BUFFER):
            maker = b.producer(ops.operands(op)[0])
            # As a write, it gets a buffer of its own if the tensor is used again.
            if "read_only" in op.attributes and maker is not None and maker.name != "arith.constant":
                del op.attributes["read_only"]
