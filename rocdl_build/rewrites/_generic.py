"""The parts of a linalg.generic."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import msgspec

from rocdl_build.rewrites import _accesses, _parallel
from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


class Fill(msgspec.Struct, frozen=True):
    op: Op
    value: Value


class Generic(msgspec.Struct, frozen=True):
    op: Op

    @classmethod
    def elementwise(
        cls, inputs: b.Values, outputs: b.Values, maps: Sequence[ir.AffineMap], body: Callable[..., b.Values]
    ) -> Generic:
        """Builds one at the insertion point. `body` gets an element of each operand."""
        attributes: dict[str, ir.Attribute] = {
            "indexing_maps": ir.ArrayAttr.get([ir.AffineMapAttr.get(each) for each in maps]),
            "iterator_types": ir.ArrayAttr.get(
                [ir.Attribute.parse("#linalg.iterator_type<parallel>")] * maps[0].n_dims
            ),
            "operandSegmentSizes": ir.DenseI32ArrayAttr.get([len(inputs), len(outputs)]),
        }
        results = [each.type for each in outputs if isinstance(each.type, ir.RankedTensorType)]
        op = ir.Operation.create("linalg.generic", results, [*inputs, *outputs], attributes, regions=1)
        block = b.add_block(op, 0, [_element_of(each) for each in (*inputs, *outputs)])
        with ir.InsertionPoint(block):
            b.create("linalg.yield", [], body(*block.arguments))
        return cls(op)

    @property
    def inputs(self) -> list[Value]:
        return ops.operands(self.op)[: ops.integer_array(self.op, "operandSegmentSizes")[0]]

    @property
    def outputs(self) -> list[Value]:
        return ops.operands(self.op)[len(self.inputs) :]

    @property
    def maps(self) -> list[ir.AffineMap]:
        """For the inputs, and then for the outputs."""
        return [ir.AffineMapAttr(each).value for each in ir.ArrayAttr(self.op.attributes["indexing_maps"])]

    @property
    def axes(self) -> list[list[int | None]]:
        """For each operand, the loop that runs along each of its axes, or None where the index is an expression."""
        return [[_loop_of(index) for index in each.results] for each in self.maps]

    @property
    def is_parallel(self) -> list[bool]:
        """For each loop. Whatever a loop is called, it is not parallel if its iterations can write to one place."""
        written = self.axes[len(self.inputs) :]
        kinds = ir.ArrayAttr(self.op.attributes["iterator_types"])
        return ["parallel" in str(kind) and all(loop in axes for axes in written) for loop, kind in enumerate(kinds)]

    @property
    def is_elementwise(self) -> bool:
        """Whether each iteration writes one element of each output, and nothing else, and every element is written."""
        is_one_to_one = all(each.is_permutation for each in self.maps[len(self.inputs) :])
        has_effect = _parallel.accesses_in(*ops.children(self.op)).writes
        return bool(self.outputs) and all(self.is_parallel) and is_one_to_one and not has_effect

    @property
    def arguments(self) -> list[Value]:
        return list(ops.body(self.op).arguments)

    @property
    def yielded(self) -> list[Value]:
        return ops.operands(ops.children(self.op)[-1])

    def copy_body(self, arguments: b.Values, indices: Mapping[int, Value] | b.Values) -> list[Value]:
        """Builds it at the insertion point, for one iteration, and gives what it would yield."""
        places = ops.children(self.op, "linalg.index")
        known = {ops.result(op): indices[ops.integer_attribute(op, "dim")] for op in places}
        return b.copy_block(ops.body(self.op), arguments, known)

    def _measures(self, loop: int) -> list[tuple[Value, int]]:
        pairs = zip(ops.operands(self.op), self.axes, strict=True)
        return [(operand, axes.index(loop)) for operand, axes in pairs if loop in axes]

    def fixed_size(self, loop: int) -> int | None:
        kinds = [(ir.ShapedType(operand.type), axis) for operand, axis in self._measures(loop)]
        return next((kind.shape[axis] for kind, axis in kinds if not kind.is_dynamic_dim(axis)), None)

    def size(self, loop: int) -> Value:
        """Builds it at the insertion point."""
        if (fixed := self.fixed_size(loop)) is not None:
            return b.constant(fixed, b.index())
        operand, axis = self._measures(loop)[0]
        return b.value("memref.dim", b.index(), operand, b.constant(axis, b.index()))

    def fill_of(self, output: int) -> Fill | None:
        """The fill that was the last to touch an output, if this op can start from its value and take its place."""
        buffer = self.outputs[output]
        others = [operand for place, operand in enumerate(ops.operands(self.op)) if place != len(self.inputs) + output]
        others += [operand for op in ops.walk(self.op)[1:] for operand in ops.operands(op)]
        own = set(_accesses.origins(buffer))
        if not _is_whole(self.axes[len(self.inputs) + output]) or _accesses.shares(others, own):
            return None
        is_own = all(maker is not None and maker.name == "memref.alloc" for maker in map(b.producer, own))
        earlier = [op.operation for op in self.op.block.operations]
        for op in reversed(earlier[: earlier.index(self.op)]):
            if op.name == "linalg.generic" and Generic(op).outputs == [buffer]:
                return Generic(op)._as_fill()
            # Another argument might be the same memory, so only a buffer of the function's own is followed further.
            is_apart = is_own and not _accesses.shares(b.taken_from_outside(op), own)
            if not is_apart and _parallel.touches_memory(op):
                return None
        return None

    def _as_fill(self) -> Fill | None:
        if len(ops.children(self.op)) != 1 or not _is_whole(self.axes[-1]):
            return None
        value = self.yielded[0]
        if value in self.arguments:
            value = ops.operands(self.op)[self.arguments.index(value)]
        if isinstance(value.type, ir.MemRefType) or len(self.axes[-1]) != len(self.is_parallel):
            return None
        return Fill(self.op, value)


def _element_of(operand: Value) -> ops.Type:
    """An operand that is neither a memref nor a tensor is its own element."""
    return operand.type.element_type if isinstance(operand.type, ir.MemRefType | ir.RankedTensorType) else operand.type


def _loop_of(index: ir.AffineExpr) -> int | None:
    return index.position if isinstance(index, ir.AffineDimExpr) else None


def _is_whole(axes: list[int | None]) -> bool:
    return None not in axes and len(set(axes)) == len(axes)
