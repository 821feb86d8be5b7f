"""How a team of lanes shares a matrix. Each lane's part, its fragment, is a vector with a row for each run.

Every 16 lanes are a group. A lane has one line of each 16: a row of A or C, or a column of B. Of each such line it has
runs of adjacent elements: of A and B one run, and of C one in every 16 columns. The element type plays no part.
Where the shape does not fill the fragment, the rest repeats the last line, or the line's last element.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _vectors
from rocdl_build.rewrites._matrices import Matrix
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Type, Value

GROUP = 16
IN_ORDER = tuple(range(GROUP))


class Team(msgspec.Struct, frozen=True):
    lanes: int
    # Whether each group has all of A and B.
    copies: bool = True
    # For each column of B among 16, the lane of a group that has it.
    column_lanes: tuple[int, ...] = IN_ORDER

    @property
    def groups(self) -> int:
        return self.lanes // GROUP

    def group(self) -> Value:
        return b.arith("andi", b.arith("divui", _lane(), GROUP), self.groups - 1)

    def from_group(self, source: Value, group: int, member: Value) -> Value:
        """What that lane of the team has."""
        return shuffled(source, b.arith("addi", member, group * GROUP), self.lanes)


class Layout(msgspec.Struct, frozen=True):
    team: Team
    matrix: Matrix

    @property
    def lines(self) -> int:
        return self.matrix.columns if self.matrix.role == "B" else self.matrix.rows

    @property
    def length(self) -> int:
        """Of a line."""
        return self.matrix.rows if self.matrix.role == "B" else self.matrix.columns

    @property
    def has_copies(self) -> bool:
        return self.team.copies and self.matrix.role != "C"

    @property
    def shares(self) -> int:
        """Among how many lanes a line is divided."""
        return 1 if self.has_copies else self.team.groups

    @property
    def run(self) -> int:
        return math.ceil((GROUP if self.matrix.role == "C" else self.length) / self.shares)

    @property
    def starts(self) -> list[tuple[int, int]]:
        """For each run: the first of its 16 lines, and where the first group's run starts in them."""
        along = range(0, self.length, self.run * self.shares)
        return [(line, start) for line in range(0, self.lines, GROUP) for start in along]

    @property
    def is_padded(self) -> bool:
        return bool(self.lines % GROUP or self.length % (self.run * self.shares))

    @property
    def type(self) -> Type:
        return ir.VectorType.get([len(self.starts), self.run], self.matrix.stored)

    def own_line(self) -> Value:
        """Among each 16."""
        return looked_up(inverse(self.team.column_lanes), member()) if self.matrix.role == "B" else member()

    def own_start(self) -> Value:
        return b.constant(0, b.index()) if self.has_copies else b.arith("muli", self.team.group(), self.run)


def _lane() -> Value:
    return b.value("gpu.lane_id", b.index())


def member() -> Value:
    """The lane's number in its group."""
    return b.arith("andi", _lane(), GROUP - 1)


def inverse(order: Sequence[int]) -> list[int]:
    return [order.index(number) for number in IN_ORDER]


def looked_up(order: Sequence[int], position: Value) -> Value:
    """`order[position]`, from a constant with four bits for each."""
    if tuple(order) == IN_ORDER:
        return position
    bits = sum(number << 4 * place for place, number in enumerate(order))
    table = b.constant(int.from_bytes(bits.to_bytes(8, "little"), "little", signed=True), b.integer(64))
    shift = b.resize(b.arith("muli", position, 4), table.type)
    return b.resize(b.arith("andi", b.arith("shrui", table, shift), GROUP - 1), b.index())


def shuffled(source: Value, lane: Value, width: int) -> Value:
    """What that lane has, among the `width` around this one."""
    word = b.integer(32)
    operands = [source, b.resize(lane, word), b.constant(width, word)]
    op = b.create(
        "gpu.shuffle", [source.type, b.integer(1)], operands, mode=ir.Attribute.parse("#gpu<shuffle_mode idx>")
    )
    moved: Value = op.results[0]
    return moved


def runs_of(fragment: Value) -> list[Value]:
    return [_vectors.part(fragment, number) for number in range(_vectors.shape_of(fragment)[0])]


def of_runs(runs: Sequence[Value]) -> Value:
    kind = ir.VectorType(runs[0].type)
    fragment = b.poison(ir.VectorType.get([len(runs), *kind.shape], kind.element_type))
    for number, run in enumerate(runs):
        fragment = _vectors.with_part(fragment, run, number)
    return fragment


def picked(first: Value, second: Value, positions: Sequence[int]) -> Value:
    """Elements of two vectors, counted through both."""
    kind = ir.VectorType.get([len(positions)], b.element_type(first.type))
    return b.value("vector.shuffle", kind, first, second, mask=ir.DenseI64ArrayAttr.get(list(positions)))


def filled(model: Value, number: int) -> Value:
    """A constant vector of the model's type."""
    element = b.element_type(model.type)
    is_float = isinstance(element, ir.FloatType)
    scalar = ir.FloatAttr.get(element, number) if is_float else ir.IntegerAttr.get(element, number)
    return b.value("arith.constant", model.type, value=ir.DenseElementsAttr.get_splat(model.type, scalar))


def reinterpreted(run: Value, element: Type) -> Value:
    kind = ir.VectorType.get(_vectors.shape_of(run), element)
    return run if run.type == kind else b.value("arith.bitcast", kind, run)


def converted(run: Value, element: Type, is_unsigned: bool = False) -> Value:
    """To a wider or narrower type of the same sort."""
    kind = ir.VectorType.get(_vectors.shape_of(run), element)
    if run.type == kind:
        return run
    widens = b.bit_width(element) > b.bit_width(b.element_type(run.type))
    if isinstance(element, ir.FloatType):
        return b.value("arith.extf" if widens else "arith.truncf", kind, run)
    extend = "arith.extui" if is_unsigned else "arith.extsi"
    return b.value(extend if widens else "arith.trunci", kind, run)
