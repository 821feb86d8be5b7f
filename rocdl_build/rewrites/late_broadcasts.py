"""Tosa broadcasts a dynamic size of 1 in an scf.if, across which nothing fuses. This makes a linalg.generic of that."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _flow, _host, _parallel
from rocdl_build.rewrites._generic import Generic
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

_SIZES = ("arith.constant", "tensor.dim", "tensor.empty")


class LateBroadcasts(Rewrite, frozen=True):
    # How many ops deep a producer is computed anew in its consumer.
    depth: int

    def triggers(self) -> Sequence[str]:
        return ("scf.if",)

    def apply(self, top: Op) -> None:
        for op in _host.find(top, "scf.if"):
            if (broadcast := _broadcast_in(op)) is not None:
                self._replace(op, broadcast)

    def _replace(self, branch: Op, broadcast: Generic) -> None:
        (source,), (empty,), condition = broadcast.inputs, broadcast.outputs, ops.operands(branch)[0]
        for op in ops.children(branch):
            if op.name in _SIZES:
                op.move_before(branch)
        axis, rank = broadcast.axes[0].index(None), len(broadcast.is_parallel)

        def body(_: Value) -> b.Values:
            indices = [b.value("linalg.index", b.index(), dim=b.number(loop)) for loop in range(rank)]
            indices[axis] = b.select(condition, b.constant(0, b.index()), indices[axis])
            return [_element(source, indices, branch, self.depth)]

        with b.before(branch):
            # Without a broadcast, the size is the source's own.
            maker = b.producer(empty)
            assert maker is not None
            place = sum(map(ir.ShapedType(empty.type).is_dynamic_dim, range(axis)))
            own = b.value("tensor.dim", b.index(), source, b.constant(axis, b.index()))
            sizes = ops.operands(maker)
            sizes[place] = b.select(condition, sizes[place], own)
            output = b.value("tensor.empty", empty.type, *sizes)
            result = Generic.elementwise([], [output], broadcast.maps[1:], body)
        b.replace(branch, *ops.results(result.op))


def _broadcast_in(branch: Op) -> Generic | None:
    """If it gives a tensor with its first element repeated along one axis, or else that tensor itself."""
    if len(ops.results(branch)) != 1 or not isinstance(ops.result(branch).type, ir.RankedTensorType):
        return None
    members = [op for op in ops.children(branch) if op.name not in _SIZES]
    if [op.name for op in members] != ["linalg.generic", "scf.yield", "scf.yield"]:
        return None
    generic, kind = Generic(members[0]), ir.RankedTensorType(ops.result(branch).type)
    if [ops.operands(op) for op in members[1:]] != [ops.results(generic.op), generic.inputs]:
        return None
    maker, loops = b.producer(generic.outputs[0]), list(range(kind.rank))
    is_copy = len(ops.children(generic.op)) == 1 and generic.yielded == generic.arguments[:1]
    if not is_copy or maker is None or maker.name != "tensor.empty" or generic.axes[1] != loops:
        return None
    changed = [axis for axis in loops if generic.axes[0][axis] != axis]
    if len(changed) != 1 or str(generic.maps[0].results[changed[0]]) != "0" or not kind.is_dynamic_dim(changed[0]):
        return None
    return generic if _keeps_other_sizes(maker, generic.inputs[0], changed[0]) else None


def _keeps_other_sizes(empty: Op, source: Value, axis: int) -> bool:
    """They would have to be the same in the branch, but this says that they are outside of it too."""
    kind = ir.RankedTensorType(source.type)
    dynamic = [each for each in range(kind.rank) if kind.is_dynamic_dim(each)]
    makers = [(each, b.producer(size)) for each, size in zip(dynamic, ops.operands(empty), strict=True) if each != axis]
    return all(
        op is not None and op.name == "tensor.dim" and (op.operands[0], b.constant_of(op.operands[1])) == (source, each)
        for each, op in makers
    )


def _element(tensor: Value, indices: Sequence[Value], reader: Op, depth: int) -> Value:
    """Computes it here if it comes from an elementwise op that only `reader` needs, and else reads it."""
    if not isinstance(tensor.type, ir.RankedTensorType):
        return tensor
    maker = b.producer(tensor)
    readers = [op for op in _flow.users(tensor) if op.name != "tensor.dim" and not ops.is_inside(op, reader)]
    if not depth or readers or maker is None or maker.name != "linalg.generic" or not _is_plain(Generic(maker)):
        return b.value("tensor.extract", tensor.type.element_type, tensor, *indices)
    generic = Generic(maker)
    arguments = []
    for operand, own, argument in zip(ops.operands(maker), generic.maps, generic.arguments, strict=True):
        maps = [ir.AffineMapAttr.get(ir.AffineMap.get(len(indices), 0, [each])) for each in own.results]
        at = [b.value("affine.apply", b.index(), *indices, map=each) for each in maps]
        arguments.append(_element(operand, at, maker, depth - 1) if list(argument.uses) else argument)
    return generic.copy_body(arguments, indices)[0]


def _is_plain(generic: Generic) -> bool:
    is_in_order = generic.axes[len(generic.inputs) :] == [list(range(len(generic.is_parallel)))]
    return generic.is_elementwise and is_in_order and not _parallel.touches_memory(generic.op)
