"""Where tensors meet memrefs. Bufferization does not look at what else touches such a memref."""

from __future__ import annotations

from rocdl_build.rewrites import _accesses, _effects
from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

TO_TENSOR = "bufferization.to_tensor"
TO_BUFFER = "bufferization.to_buffer"
MATERIALIZE = "bufferization.materialize_in_destination"
_COPY = "bufferization.alloc_tensor"


def is_tensor(value: Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType | ir.UnrankedTensorType)


def outside_gpu_modules(top: Op, name: str) -> list[Op]:
    return [op for function in ops.children(top, "func.func") for op in ops.find(function, name)]


def ops_after(op: Op) -> list[Op]:
    """To the end of its block. Empty if the region has other blocks, which can use its results too."""
    if len(op.block.region.blocks) > 1:
        return []
    members = [member.operation for member in op.block.operations]
    return members[members.index(op) + 1 :]


def can_change(to_tensor: Op) -> bool:
    """Whether its buffer may be written while the tensor, or one that is made from it, is still in use."""
    function, later = ops.enclosing(to_tensor, *_effects.FUNCTIONS), ops_after(to_tensor)
    if not writes_buffer_of(to_tensor, function):
        return False
    derived, is_written = {ops.result(to_tensor)}, False
    for op in later:
        writes = writes_buffer_of(to_tensor, op)
        if not derived.isdisjoint(b.taken_from_outside(op)):
            writes_back = op.name == MATERIALIZE and ops.operands(op)[1] == ops.operands(to_tensor)[0]
            leaves_block = op == later[-1] and ops.parent(op) != function
            if is_written or (writes and not writes_back) or leaves_block:
                return True
            if op.name != _COPY:
                derived |= {each for each in ops.results(op) if is_tensor(each) or _accesses.memrefs([each])}
        is_written |= writes
    return not later


def may_be_a_destination(to_tensor: Op) -> bool:
    """To materialize in a writable tensor is to write its buffer, which a copy would not."""
    function = ops.enclosing(to_tensor, *_effects.FUNCTIONS)
    return "writable" in to_tensor.attributes and any(map(ops.results, ops.find(function, MATERIALIZE)))


def writes_buffer_of(to_tensor: Op, holder: Op) -> bool:
    return bool(_accesses.accesses_of([to_tensor]).reads & accesses_beside(to_tensor, holder).writes)


def accesses_beside(own: Op, holder: Op) -> _accesses.Accesses:
    """Of every other op in `holder` and its callees. To free a buffer is to write it."""
    module = ops.enclosing(holder, "gpu.module", "builtin.module")
    members = [op for op in _effects.with_callees(holder, module) if op != own]
    found = _accesses.accesses_of(op for op in members if op.name != TO_TENSOR)
    for op in members:
        if op.name == "memref.dealloc":
            found.writes |= _accesses.buffers_of(ops.operands(op)[0])
    found.reads |= _accesses.accesses_of(op for op in members if op.name == TO_TENSOR).reads
    return found


def use_a_copy(maker: Op) -> None:
    """In the place of the op's one result."""
    tensor = ops.result(maker)
    if isinstance(tensor.type, ir.RankedTensorType):
        with b.after(maker):
            copy = b.create(_COPY, [tensor.type], [tensor], operandSegmentSizes=ir.DenseI32ArrayAttr.get([0, 1, 0]))
        b.replace_outside(tensor, ops.result(copy), copy)
