"""The parts of a linalg.generic."""

from __future__ import annotations

from dataclasses import dataclass

from rocdl_build.rewrites import _accesses, _parallel
from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


@dataclass(frozen=True)
class Fill:
    op: Op
    value: Value


@dataclass(frozen=True)
class Generic:
    op: Op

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
    def arguments(self) -> list[Value]:
        return list(ops.body(self.op).arguments)

    @property
    def yielded(self) -> list[Value]:
        return ops.operands(ops.children(self.op)[-1])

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
        if not _is_whole(self.axes[len(self.inputs) + output]) or _shares(others, own):
            return None
        is_own = all(maker is not None and maker.name == "memref.alloc" for maker in map(b.producer, own))
        earlier = [op.operation for op in self.op.block.operations]
        for op in reversed(earlier[: earlier.index(self.op)]):
            if op.name == "linalg.generic" and Generic(op).outputs == [buffer]:
                return Generic(op)._as_fill()
            # Another argument might be the same memory, so only a buffer of the function's own is followed further.
            is_apart = is_own and not _shares(b.taken_from_outside(op), own)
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


def _loop_of(index: ir.AffineExpr) -> int | None:
    return index.position if isinstance(index, ir.AffineDimExpr) else None


def _is_whole(axes: list[int | None]) -> bool:
    return None not in axes and len(set(axes)) == len(axes)


def _shares(values: list[Value], origins: set[Value]) -> bool:
    return any(origins.intersection(_accesses.origins(each)) for each in _accesses.memrefs(values))
