"""Where tensors meet memrefs. Bufferization does not look at what else touches such a memref."""

from __future__ import annotations

from collections.abc import Callable

from rocdl_build.rewrites import _accesses, _effects
from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

TO_TENSOR = "bufferization.to_tensor"
TO_BUFFER = "bufferization.to_buffer"
MATERIALIZE = "bufferization.materialize_in_destination"
NEW_TENSOR = "bufferization.alloc_tensor"
CANNOT_HAND_ON = "this cannot hand on a tensor in a kernel; use scf.for, scf.while or scf.if, or a memref"


def is_tensor(value: Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType | ir.UnrankedTensorType)


def is_static(tensor: Value) -> bool:
    return ir.ShapedType(tensor.type).has_static_shape


def outside_gpu_modules(top: Op, name: str) -> list[Op]:
    return [op for function in ops.children(top, "func.func") for op in ops.find(function, name)]


def ops_after(op: Op) -> list[Op]:
    """To the end of its block. Empty if the region has other blocks, which can use its results too."""
    if len(op.block.region.blocks) > 1:
        return []
    members = [member.operation for member in op.block.operations]
    return members[members.index(op) + 1 :]


def with_branches_opened(some: list[Op]) -> list[Op]:
    """A branch gives way to the ops of its arms, one arm after the other."""
    opened = []
    for op in some:
        opened += with_branches_opened(ops.children(op)) if _effects.is_in(op, "regions.branches") else [op]
    return opened


def can_change(to_tensor: Op, passes_on: Callable[[Op, set[Value]], bool] = lambda op, derived: True) -> bool:
    """Whether its buffer may be written while the tensor, or one that is derived from it, is still in use.

    `passes_on` says if the results of an op that uses such tensors are derived too.
    """
    function, later = ops.enclosing(to_tensor, *_effects.FUNCTIONS), ops_after(to_tensor)
    if not writes_buffer_of(to_tensor, function):
        return False
    derived, is_written = {ops.result(to_tensor)}, False
    for op in with_branches_opened(later):
        writes = writes_buffer_of(to_tensor, op)
        if not derived.isdisjoint(b.taken_from_outside(op)):
            leaves_block = op == later[-1] and ops.parent(op) != function
            if is_written or (writes and not _writes_back(op, to_tensor)) or leaves_block:
                return True
            if op.name != NEW_TENSOR and passes_on(op, derived):
                results = ops.results(ops.parent(op) if op.has_trait(ir.IsTerminatorTrait) else op)
                derived |= {each for each in results if is_tensor(each) or _accesses.memrefs([each])}
        is_written |= writes
    return not later


def _writes_back(op: Op, to_tensor: Op) -> bool:
    """Whether it writes the whole buffer, or the one part of it that is read. Then no element moves."""
    if op.name != MATERIALIZE:
        return False
    buffer, destination = ops.operands(to_tensor)[0], ops.operands(op)[1]
    if (view := b.producer(destination)) is None or view.name != "memref.subview" or ops.operands(view)[0] != buffer:
        return destination == buffer
    readers = users_of_elements(to_tensor)
    return all(user.name == "tensor.extract_slice" and _part(user) == _part(view) for user in readers)


def _part(view: Op) -> list[object]:
    return [*ops.operands(view)[1:], *(view.attributes[f"static_{name}"] for name in ("offsets", "sizes", "strides"))]


def users_of_elements(maker: Op) -> list[Op]:
    return [use.owner.operation for use in ops.result(maker).uses if use.owner.operation.name != "tensor.dim"]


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


def copy_of(tensor: Value) -> Op:
    """Builds it at the insertion point."""
    return b.create(NEW_TENSOR, [tensor.type], [tensor], operandSegmentSizes=ir.DenseI32ArrayAttr.get([0, 1, 0]))


def use_a_copy(maker: Op) -> None:
    """In the place of the op's one result."""
    tensor = ops.result(maker)
    if isinstance(tensor.type, ir.RankedTensorType):
        with b.after(maker):
            copy = copy_of(tensor)
        b.replace_outside(tensor, ops.result(copy), copy)
