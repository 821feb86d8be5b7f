"""Loads and stores a lane's fragment, with one access for each run that is adjacent in memory."""

from __future__ import annotations

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _fragments, _vectors
from rocdl_build.rewrites import _matrices as mma
from rocdl_build.rewrites._fragments import GROUP, Layout
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value

_RELEASE, _ACQUIRE = 5, 4


class _Axis(msgspec.Struct, frozen=True):
    """The lines of a matrix, or the elements of a line. A position counts from the lane's own first."""

    size: int
    stride: int
    own: Value
    # The highest `own` of any lane.
    last_own: int

    def may_exceed(self, position: int) -> bool:
        return position + self.last_own >= self.size

    def holds(self, position: int) -> Value:
        if not self.may_exceed(position):
            return b.constant(1, b.integer(1))
        return b.compare("ult", b.arith("addi", self.own, position), self.size)

    def offset(self, position: int) -> tuple[Value, int]:
        """In two parts, since an instruction adds a constant for free."""
        if not self.may_exceed(position):
            return b.arith("muli", self.own, self.stride), position * self.stride
        return b.arith("muli", b.arith("minui", b.arith("addi", self.own, position), self.size - 1), self.stride), 0


class _Window:
    """The memory of one load or store, as a flat memref of the matrix's elements."""

    def __init__(self, op: Op, layout: Layout) -> None:
        self.layout, self.element = layout, layout.matrix.stored
        buffer, indices = mma.buffer_and_indices(op)
        scale = _bits(b.element_type(buffer.type)) // _bits(self.element)
        lead = ops.integer_attribute(op, "leadDimension") * scale
        is_along_lines = (layout.matrix.role == "B") == ("transpose" in op.attributes)
        across, along = (lead, 1) if is_along_lines else (1, lead)
        self.across = _Axis(layout.lines, across, layout.own_line(), GROUP - 1)
        self.along = _Axis(layout.length, along, layout.own_start(), (layout.shares - 1) * layout.run)
        span = (layout.lines - 1) * abs(across) + (layout.length - 1) * abs(along) + 1
        # With a negative leadDimension, the first element is not the lowest.
        self.first = -min((layout.lines - 1) * across, (layout.length - 1) * along, 0)
        base, origin = _origin(buffer, indices)
        self.memory = _flat(base, self.element, b.arith("subi", b.arith("muli", origin, scale), self.first), span)

    def is_adjacent(self, start: int) -> bool:
        return self.along.stride == 1 and not self.along.may_exceed(start + self.layout.run - 1)

    def index(self, line: int, position: int) -> Value:
        (across, fixed_across), (along, fixed_along) = self.across.offset(line), self.along.offset(position)
        return b.arith("addi", b.arith("addi", across, along), self.first + fixed_across + fixed_along)

    def load(self, line: int, start: int) -> Value:
        kind = ir.VectorType.get([self.layout.run], self.element)
        if self.is_adjacent(start):
            return b.value("vector.load", kind, self.memory, self.index(line, start))
        indices = [self.index(line, start + step) for step in range(self.layout.run)]
        elements = [b.value("memref.load", self.element, self.memory, index) for index in indices]
        return b.value("vector.from_elements", kind, *elements)

    def store(self, run: Value, line: int, start: int) -> None:
        if self.is_adjacent(start):
            self._store_inside("vector.store", run, line, start)
            return
        for step in range(self.layout.run):
            self._store_inside("memref.store", _vectors.part(run, step), line, start + step)

    def _store_inside(self, name: str, data: Value, line: int, position: int) -> None:
        def write() -> b.Values:
            b.create(name, [], [data, self.memory, self.index(line, position)])
            return []

        if self.across.may_exceed(line) or self.along.may_exceed(position):
            b.branch(b.arith("andi", self.across.holds(line), self.along.holds(position)), [], write)
        else:
            write()


def load(op: Op, layout: Layout) -> Value:
    window = _Window(op, layout)
    return _fragments.of_runs([window.load(*start) for start in layout.starts])


def store(op: Op, layout: Layout) -> None:
    window = _Window(op, layout)
    _order_lanes()
    for run, start in zip(_fragments.runs_of(ops.operands(op)[0]), layout.starts, strict=True):
        window.store(run, *start)
    _order_lanes()


def _order_lanes() -> None:
    """Other lanes may read what this one writes. These make no code, and keep LLVM from moving an access past them."""
    scope = ir.StringAttr.get("wavefront")
    b.create("llvm.fence", syncscope=scope, ordering=b.number(_RELEASE))
    b.create("rocdl.wave.barrier")
    b.create("llvm.fence", syncscope=scope, ordering=b.number(_ACQUIRE))


def _bits(kind: Type) -> int:
    return kind.shape[0] * b.bit_width(kind.element_type) if isinstance(kind, ir.VectorType) else b.bit_width(kind)


def _origin(buffer: Value, indices: list[Value]) -> tuple[Value, Value]:
    """The memref's base, and how many of its elements lie before these indices."""
    kind = ir.MemRefType(buffer.type)
    bare = ir.MemRefType.get([], kind.element_type, memory_space=kind.memory_space)
    parts = b.create("memref.extract_strided_metadata", [bare, *[b.index()] * (1 + 2 * kind.rank)], [buffer])
    base, offset, *sizes_and_strides = ops.results(parts)
    for index, stride in zip(indices, sizes_and_strides[kind.rank :], strict=True):
        offset = b.arith("addi", offset, b.arith("muli", index, stride))
    return base, offset


def _flat(base: Value, element: Type, offset: Value, size: int) -> Value:
    space, dynamic = ir.MemRefType(base.type).memory_space, ir.ShapedType.get_dynamic_stride_or_offset()
    kind = ir.MemRefType.get([size], element, ir.StridedLayoutAttr.get(dynamic, [1]), space)
    return b.reinterpreted(mma.cast(base, ir.MemRefType.get([], element, memory_space=space)), kind, offsets=[offset])
