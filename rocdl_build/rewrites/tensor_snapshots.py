"""Keeps a tensor a value where it meets a memref. Bufferization does not look at what else touches that memref."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _accesses, _effects, _host
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op, Value

TO_TENSOR = "bufferization.to_tensor"
_TO_BUFFER = "bufferization.to_buffer"
MATERIALIZE = "bufferization.materialize_in_destination"


class TensorSnapshots(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return (TO_TENSOR, _TO_BUFFER, MATERIALIZE)

    def apply(self, top: Op) -> None:
        for op in _host.find(top, TO_TENSOR):
            if can_change(op) and not _may_be_a_destination(op):
                _use_a_copy(op)
        for op in _host.find(top, MATERIALIZE):
            if ops.results(op) and not list(ops.result(op).uses):
                raise Refusal(op, "nothing uses this result, so MLIR would drop the write; materialize in the memref")
        for op in _host.find(top, _TO_BUFFER):
            maker = b.producer(ops.operands(op)[0])
            # As a write, it gets a buffer of its own if the tensor is used again.
            if "read_only" in op.attributes and maker is not None and maker.name != "arith.constant":
                del op.attributes["read_only"]


def can_change(to_tensor: Op) -> bool:
    """Whether its buffer may be written while the tensor, or one that is made from it, is still in use."""
    function, buffers = ops.enclosing(to_tensor, *_effects.FUNCTIONS), _accesses.accesses_of([to_tensor]).reads
    members, is_straight = ops.children(function), runs_once(to_tensor)
    later = members[members.index(to_tensor) + 1 :] if is_straight else members
    writers = [number for number, op in enumerate(later) if buffers & accesses_beside(to_tensor, op).writes]
    if not writers or not is_straight:
        return bool(writers)
    first = writers[0]
    writes_back = later[first].name == MATERIALIZE and ops.operands(later[first])[1] == ops.operands(to_tensor)[0]
    derived = {ops.result(to_tensor)}
    for number, op in enumerate(later):
        if not derived.isdisjoint(b.taken_from_outside(op)):
            if number > first or (number == first and not writes_back):
                return True
            derived |= {each for each in ops.results(op) if is_tensor(each) or _accesses.memrefs([each])}
    return False


def _may_be_a_destination(to_tensor: Op) -> bool:
    """To materialize in a writable tensor is to write its buffer, which a copy would not."""
    function = ops.enclosing(to_tensor, *_effects.FUNCTIONS)
    return "writable" in to_tensor.attributes and any(map(ops.results, ops.find(function, MATERIALIZE)))


def runs_once(op: Op) -> bool:
    holder = ops.parent(op)
    return holder.name in _effects.FUNCTIONS and len(ops.regions(holder)[0].blocks) == 1


def accesses_beside(own: Op, holder: Op) -> _accesses.Accesses:
    """Of every other op in `holder` and its callees. To free a buffer is to write it."""
    members = [op for op in _effects.with_callees(holder, ops.enclosing(holder, "builtin.module")) if op != own]
    found = _accesses.accesses_of(op for op in members if op.name != TO_TENSOR)
    for op in members:
        if op.name == "memref.dealloc":
            found.writes |= _accesses.buffers_of(ops.operands(op)[0])
    found.reads |= _accesses.accesses_of(op for op in members if op.name == TO_TENSOR).reads
    return found


def is_tensor(value: Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType | ir.UnrankedTensorType)


def _use_a_copy(to_tensor: Op) -> None:
    tensor = ops.result(to_tensor)
    if isinstance(tensor.type, ir.RankedTensorType):
        with b.after(to_tensor):
            groups = ir.DenseI32ArrayAttr.get([0, 1, 0])
            copy = b.create("bufferization.alloc_tensor", [tensor.type], [tensor], operandSegmentSizes=groups)
        b.replace_outside(tensor, ops.result(copy), copy)
