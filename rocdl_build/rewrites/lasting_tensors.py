"""Shows bufferization the uses of a tensor that it would miss, as a later read, and takes that out again.

It takes the body of any op that it does not know to run once, and a to_buffer to be done with its tensor at once.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _accesses, _effects, _hiding, _host
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._tensors import MATERIALIZE, TO_BUFFER, TO_TENSOR, is_static, ops_after, writes_buffer_of
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

_MARK = "only_keeps_tensor"


class LastingTensors(Rewrite, frozen=True):
    undo: bool = False

    def triggers(self) -> Sequence[str]:
        return (_hiding.CAST,) if self.undo else ()

    def apply(self, top: Op) -> None:
        if self.undo:
            _drop_reads(top)
            return
        for holder in filter(_may_repeat_unseen, ops.walk(top)):
            for tensor in _host.captured(holder):
                if not isinstance(tensor.type, ir.RankedTensorType):
                    continue
                if _is_undefined(tensor):
                    _make_anew(tensor, holder)
                elif not _is_destination(tensor, holder):
                    with b.after(holder):
                        _read(tensor)
        for op in ops.find(top, TO_BUFFER):
            if "read_only" in op.attributes and isinstance(ops.operands(op)[0].type, ir.RankedTensorType):
                _outlast_buffer(op)


def _may_repeat_unseen(op: Op) -> bool:
    return bool(ops.regions(op)) and not _effects.is_in(op, "tensors.understood-regions")


def _is_destination(tensor: Value, holder: Op) -> bool:
    """To materialize in a tensor, in a part of it or in a writable one's buffer is to ask for an update in place."""
    maker = b.producer(tensor)
    if (
        maker is not None
        and maker.name == TO_TENSOR
        and "writable" in maker.attributes
        and writes_buffer_of(maker, holder)
    ):
        return True
    for use in tensor.uses:
        user = use.owner.operation
        if user.name == MATERIALIZE and use.operand_number == 1 and ops.is_inside(user, holder):
            return True
        if _effects.is_in(user, "tensors.views") and _is_destination(ops.result(user), holder):
            return True
    return False


def _read(tensor: Value) -> None:
    kind = ir.RankedTensorType(tensor.type)
    first = [b.constant(0, b.index())] * kind.rank
    _hiding.hidden(b.value("tensor.extract", kind.element_type, tensor, *first), _MARK)


def _drop_reads(top: Op) -> None:
    for cast in ops.find(top, _hiding.CAST):
        if _MARK in cast.attributes and (load := b.producer(ops.operands(cast)[0])) is not None:
            cast.erase()
            load.erase()


def _outlast_buffer(to_buffer: Op) -> None:
    later = ops_after(to_buffer)
    if later and not _accesses.memrefs(ops.operands(later[-1])):
        with b.before(later[-1]):
            _read(ops.operands(to_buffer)[0])
    else:
        # As a write, it gets a buffer of its own if the tensor is used again.
        del to_buffer.attributes["read_only"]


def _is_undefined(tensor: Value) -> bool:
    """To read such a tensor keeps nothing from writing it, so threads would share it."""
    if (maker := b.producer(tensor)) is None:
        return False
    sources = [each for each in ops.operands(maker) if isinstance(each.type, ir.RankedTensorType)]
    if maker.name in ("scf.if", "scf.index_switch", "scf.execute_region"):
        sources = [ops.operands(end)[ops.results(maker).index(tensor)] for end in ops.children(maker, "scf.yield")]
    elif not (_effects.is_in(maker, "tensors.views", "tensors.new") or maker.name == "arith.select"):
        return False
    return all(map(_is_undefined, sources))


def _make_anew(tensor: Value, holder: Op) -> None:
    """Where it is used, and only the part that is, unless that alone has a dynamic size."""
    for user, number in [(use.owner.operation, use.operand_number) for use in tensor.uses]:
        if user == holder or not ops.is_inside(user, holder) or user.name == "tensor.dim":
            continue
        if _effects.is_in(user, "tensors.views") and (is_static(ops.result(user)) or not is_static(tensor)):
            _make_anew(ops.result(user), holder)
        else:
            with b.before(_nearest_with_room(user)):
                user.operands[number] = _empty_like(tensor)


def _nearest_with_room(op: Op) -> Op:
    holder = ops.parent(op)
    return holder if holder.name in ("vector.mask", "scf.forall.in_parallel") else op


def _empty_like(tensor: Value) -> Value:
    kind = ir.RankedTensorType(tensor.type)
    axes = filter(kind.is_dynamic_dim, range(kind.rank))
    sizes = [b.value("tensor.dim", b.index(), tensor, b.constant(axis, b.index())) for axis in axes]
    return b.value("tensor.empty", kind, *sizes)
