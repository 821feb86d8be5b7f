"""A * B + C on fragments: by the chip's instructions, or by plain arithmetic.

An instruction gets B as its first operand, and so gives the transpose. A lane then has a part of a row of C, and with
B's columns dealt out to match the instruction's `result-rows`, that part is adjacent.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _fragments, _vectors
from rocdl_build.rewrites._fragments import GROUP, Layout, Team, filled, looked_up, picked
from rocdl_build.spec.matrix_cores import Cores, Instruction, Rows
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Type, Value

_SIGN_BIT = -128


class Factor(msgspec.Struct, frozen=True):
    """A or B."""

    layout: Layout
    # One for every 16 lines.
    runs: list[Value]

    @property
    def is_unsigned(self) -> bool:
        return self.layout.matrix.is_unsigned

    def terms(self, element: Type) -> list[Value]:
        """The runs in this type, with zeros where they reach past the matrix."""
        runs = [_fragments.converted(run, element, self.is_unsigned) for run in self.runs]
        if self.layout.run * self.layout.shares == self.layout.length:
            return runs
        start = self.layout.own_start()
        inside = [b.compare("ult", b.arith("addi", start, step), self.layout.length) for step in range(self.layout.run)]
        mask = b.value("vector.from_elements", ir.VectorType.get([len(inside)], b.integer(1)), *inside)
        return [b.select(mask, run, filled(run, 0)) for run in runs]


def column_lanes(rows: Rows) -> tuple[int, ...]:
    return tuple(itertools.chain(*rows))


def on_cores(cores: Cores, inputs: Type, left: Factor, right: Factor, sums: Sequence[Value]) -> list[Value]:
    instructions = cores.instructions_for(str(inputs))
    columns = right.terms(inputs)
    if other_rows := instructions[0].result_rows:
        team, wanted = right.layout.team, _fragments.inverse(column_lanes(other_rows))
        holder = looked_up([team.column_lanes[column] for column in wanted], _fragments.member())
        columns = [_fragments.shuffled(run, holder, GROUP) for run in columns]
    flags = {"unsignedA": right.is_unsigned, "unsignedB": left.is_unsigned} if cores.unsigned else {}
    chain = _Chain(cores, instructions, left.layout.shares, [name for name, is_set in flags.items() if is_set])
    row_parts = [_signed_parts(run, left.is_unsigned and not cores.unsigned) for run in left.terms(inputs)]
    column_parts = [_signed_parts(run, right.is_unsigned and not cores.unsigned) for run in columns]
    tiles = itertools.product(row_parts, column_parts)
    return [chain.of_parts(row, column, total) for (row, column), total in zip(tiles, sums, strict=True)]


def _signed_parts(run: Value, splits: bool) -> list[Value]:
    """The run is the first less the second, if there is one: an unsigned x is (x - 128) - (-128)."""
    return [b.arith("xori", run, filled(run, _SIGN_BIT)), filled(run, _SIGN_BIT)] if splits else [run]


class _Chain(msgspec.Struct, frozen=True):
    """The instructions for one tile of 16 by 16."""

    cores: Cores
    # Widest first.
    instructions: list[Instruction]
    shares: int
    flags: list[str]

    def of_parts(self, rows: Sequence[Value], columns: Sequence[Value], total: Value) -> Value:
        for (row_number, row), (column_number, column) in itertools.product(enumerate(rows), enumerate(columns)):
            if row_number == column_number:
                total = self._add(row, column, total)
            else:
                total = b.arith("subi", total, self._add(row, column, filled(total, 0)))
        return total

    def _add(self, row: Value, column: Value, total: Value) -> Value:
        for instruction, positions in self._steps(_vectors.shape_of(row)[0]):
            operands = [picked(run, filled(run, 0), positions) for run in (column, row)]
            if len(positions) == 1:
                operands = [_vectors.part(operand, 0) for operand in operands]
            numbers = {"m": GROUP, "n": GROUP, "k": instruction.k, **self.cores.attributes}
            attributes: dict[str, ir.Attribute] = {name: b.number(number, 32) for name, number in numbers.items()}
            attributes |= {flag: ir.UnitAttr.get() for flag in self.flags}
            total = b.value(self.cores.op, total.type, *operands, total, **attributes)
        return total

    def _steps(self, run: int) -> Iterator[tuple[Instruction, list[int]]]:
        """Each instruction, with the terms of the run that it takes. The position `run` stands for a zero."""
        done = 0
        while done < run:
            fitting = (each for each in self.instructions if each.k // self.shares <= run - done)
            instruction = next(fitting, self.instructions[-1])
            count = instruction.k // self.shares
            yield instruction, [min(position, run) for position in range(done, done + count)]
            done += count


def plainly(inputs: Type, left: Factor, right: Factor, sums: Sequence[Value]) -> list[Value]:
    rows = [_whole_line(left.layout, run, _fragments.member()) for run in left.terms(inputs)]
    columns = right.terms(inputs)
    by_column = [_plain_tiles(left, right, rows, run, sums[at :: len(columns)]) for at, run in enumerate(columns)]
    return [total for row in zip(*by_column, strict=True) for total in row]


def _plain_tiles(left: Factor, right: Factor, rows: list[Value], columns: Value, sums: Sequence[Value]) -> b.Values:
    """For 16 columns. A loop takes one of the lane's columns at a time, and rotates the sums."""
    team: Team = right.layout.team
    count, element = _vectors.shape_of(sums[0])[0], b.element_type(sums[0].type)
    first = b.arith("muli", team.group(), count)
    multiply = "mulf" if isinstance(element, ir.FloatType) else "muli"

    def next_column(step: Value, *totals: Value) -> b.Values:
        holder = looked_up(team.column_lanes, b.arith("addi", first, step))
        column = _fragments.converted(_whole_line(right.layout, columns, holder), element, right.is_unsigned)
        rotated = []
        for row, total in zip(rows, totals, strict=True):
            products = b.arith(multiply, _fragments.converted(row, element, left.is_unsigned), column)
            kind = ir.Attribute.parse("#vector.kind<add>")
            new = b.value("vector.reduction", element, products, _vectors.part(total, 0), kind=kind)
            rotated.append(picked(total, _vectors.with_part(total, new, 0), range(1, count + 1)))
        return rotated

    return b.counted_loop(b.constant(0, b.index()), b.constant(count, b.index()), sums, next_column)


def _whole_line(layout: Layout, run: Value, member: Value) -> Value:
    """The line of this member of a group."""
    if layout.has_copies:
        return run if layout.matrix.role == "A" else _fragments.shuffled(run, member, GROUP)
    line, *rest = [layout.team.from_group(run, group, member) for group in range(layout.shares)]
    for share in rest:
        line = picked(line, share, range(_vectors.shape_of(line)[0] + layout.run))
    return line
