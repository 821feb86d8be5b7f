"""Whether each team of neighbouring lanes is sure to agree on a value, or on reaching an op.

Arithmetic on thread ids is worked out for each thread, so that `thread_id / 32` is found to be the same in 32 lanes.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _divergence, _effects
from rocdl_build.rewrites import _matrices as mma
from rocdl_build.rewrites._sizes import known
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

# The lanes of a CUDA warp, which most code with matrix ops is written for.
WARP = 32
_DEEPEST = 100
_CASTS = ("index_cast", "index_castui", "casts", "castu", "extsi", "extui", "trunci")
_DIVISIONS = ("divui", "divsi", "floordivsi", "divu", "divs", "floordivs")
_REMAINDERS = ("remui", "remsi", "remu", "rems")
_FLOORING = ("floordivsi", "floordivs", "shrsi", "shrs")
_UNSIGNED = ("divui", "divu", "remui", "remu", "shrui", "shru")
_BITWISE = {"andi": operator.and_, "and": operator.and_, "ori": operator.or_, "xori": operator.xor}
# By the number of the predicate, with or without sign.
_COMPARISONS = (operator.eq, operator.ne, *(operator.lt, operator.le, operator.gt, operator.ge) * 2)
_SIGNED_LESS, _FIRST_UNSIGNED = 2, 6


class _Form(msgspec.Struct, frozen=True):
    """Thread t has `table[t] + step * u`, with a `u` that its team agrees on if it agrees on all of `given`."""

    table: tuple[int, ...]
    step: int = 0
    # A set with an order, so that each build looks at them in the same one.
    given: dict[Value, None] = {}
    # Whether `u` is known not to be negative.
    counts_up: bool = False

    @property
    def constant(self) -> int | None:
        return self.table[0] if self.step == 0 and len(set(self.table)) == 1 else None

    @property
    def factor(self) -> int:
        return math.gcd(self.step, *self.table)

    @property
    def only_grows(self) -> bool:
        return self.step == 0 or self.counts_up

    @property
    def is_never_negative(self) -> bool:
        return self.only_grows and min(self.table) >= 0

    @property
    def is_natural(self) -> bool:
        """Known exactly, and the same in any type of 32 bits or more."""
        return self.step == 0 and min(self.table) >= 0 and max(self.table) < 2**31


class Agreement:
    """With no known block, it takes the block's x for a multiple of the team. `relies_on_x` says if that mattered."""

    def __init__(self, lanes: int, wave: int, block: Sequence[int] | None) -> None:
        self.lanes, self.wave, self.block = lanes, wave, block
        self.relies_on_x = False
        self._threads = range(math.prod(block) if block else lanes)
        self._forms: dict[Value, _Form] = {}
        self._agreed: set[Value] = set()

    def on_reaching(self, op: Op) -> bool:
        deciders = _divergence.deciders_of_reaching(op)
        return deciders is not None and self.on(*deciders)

    def on(self, *values: Value) -> bool:
        seen: set[Value] = set()
        waiting = list(values)
        while waiting:
            value = waiting.pop()
            if value in seen or value in self._agreed:
                continue
            seen.add(value)
            form = self._form(value, _DEEPEST)
            inputs = self._inputs(value) if value in form.given else form.given
            if inputs is None or not self._is_even(form.table):
                return False
            waiting += inputs
        self._agreed |= seen
        return True

    def _is_even(self, table: Sequence[int]) -> bool:
        return all(len(set(table[first : first + self.lanes])) == 1 for first in self._threads[:: self.lanes])

    def _inputs(self, value: Value) -> Iterable[Value] | None:
        op = b.producer(value)
        if op is None:
            return _from_jumps(ir.BlockArgument(value)) or _divergence.inputs_of(value)
        if (unchanged := _before_insertions(value)) != value:
            return [unchanged]
        if _effects.is_in(op, "same-for-wave") and "cluster_size" not in op.attributes:
            return []
        if op.name == "gpu.shuffle" and b.enum_of(op, "mode") == "idx" and value == op.results[0]:
            source, lane, width = ops.operands(op)
            return [lane] if (known(width) or 0) >= self.lanes else [source, lane, width]
        return _divergence.inputs_of(value)

    def _form(self, value: Value, depth: int) -> _Form:
        if value not in self._forms:
            op = b.producer(value)
            is_integer = isinstance(value.type, ir.IndexType | ir.IntegerType)
            found = self._worked_out(op, depth) if op is not None and is_integer and depth else None
            self._forms[value] = found or self._same(0, 1, [value], counts_up=self._is_count(value, depth))
        return self._forms[value]

    def _is_count(self, value: Value, depth: int) -> bool:
        """Whether a value that cannot be worked out is at least sure not to be negative."""
        if not depth:
            return False
        if (op := b.producer(value)) is None:
            argument: ir.BlockArgument[ir.Type] = ir.BlockArgument(value)
            loop = argument.owner.owner.operation
            is_counter = loop.name == "scf.for" and argument.arg_number == 0
            return is_counter and self._form(loop.operands[0], depth - 1).is_never_negative
        if _effects.is_in(op, "keep-sign"):
            return all(self._form(operand, depth - 1).is_never_negative for operand in ops.operands(op))
        return _effects.is_in(op, "never-negative")

    def _same(self, number: int, step: int = 0, given: Iterable[Value] = (), counts_up: bool = False) -> _Form:
        return _Form((number,) * len(self._threads), step, dict.fromkeys(given), counts_up)

    def _worked_out(self, op: Op, depth: int) -> _Form | None:
        dialect, _, name = op.name.partition(".")
        if dialect == "gpu":
            geometry = self._geometry(op, name)
            return geometry and msgspec.structs.replace(geometry, counts_up=True)
        if len(op.results) != 1 or dialect not in ("arith", "index"):
            return None
        if name == "constant":
            number = known(ops.result(op))
            return None if number is None else self._same(number)
        forms = [self._form(operand, depth - 1) for operand in ops.operands(op)]
        if name == "cmpi":
            return self._compared(ops.integer_attribute(op, "predicate"), *forms)
        if name == "select":
            return self._selected(*forms)
        if name in _CASTS and op.operands[0].type == b.integer(1):
            return None
        # Narrow types wrap around.
        if any(1 < b.bit_width(each.type, default=64) < 32 for each in (*ops.operands(op), ops.result(op))):
            return None
        if name in _CASTS:
            return forms[0] if ops.result(op).type != b.integer(1) else None
        if len(forms) != 2 or (ops.result(op).type == b.integer(1) and name not in _BITWISE):
            return None
        if name in _DIVISIONS and (either := self._quotient_of_either(ops.operands(op)[0], forms[1], depth)):
            return either
        return self._binary(name, *forms)

    def _geometry(self, op: Op, name: str) -> _Form | None:
        if name == "lane_id":
            table = tuple(thread % self.wave for thread in self._threads)
            return _Form(table, 0 if self.block or self.lanes == self.wave else self.lanes)
        if name == "subgroup_size":
            return self._same(self.wave)
        if name not in ("thread_id", "global_id", "block_dim"):
            return None
        axis = "xyz".index(b.enum_of(op, "dimension"))
        if not self.block:
            return self._of_any_block(name, axis)
        extent, below = self.block[axis], math.prod(self.block[:axis])
        if name == "block_dim":
            return self._same(extent)
        return _Form(tuple(thread // below % extent for thread in self._threads), extent if name == "global_id" else 0)

    def _of_any_block(self, name: str, axis: int) -> _Form | None:
        # Rows of one warp are usual, so a wider team cannot count on its y or z.
        if axis and (name == "block_dim" or self.lanes > WARP):
            return None
        self.relies_on_x = True
        if axis:
            return self._same(0, 1)
        return self._same(0, self.lanes) if name == "block_dim" else _Form(tuple(self._threads), self.lanes)

    def _binary(self, name: str, left: _Form, right: _Form) -> _Form | None:
        number = right.constant
        step = math.gcd(left.step, right.step)
        if name in ("addi", "add"):
            return _combined(operator.add, left, right, step, counts_up=left.only_grows and right.only_grows)
        if name in ("subi", "sub"):
            return _combined(operator.sub, left, right, step, counts_up=left.only_grows and right.step == 0)
        if name in ("muli", "mul"):
            return self._product(left, right)
        if name in _BITWISE and left.step == right.step == 0:
            return _combined(_BITWISE[name], left, right, 0)
        if number is None:
            return None
        if name in ("shli", "shl") and 0 <= number < 31:
            return self._product(left, self._same(2**number))
        if name in ("shrui", "shrsi", "shru", "shrs") and 0 <= number < 31:
            return self._quotient(name, left, 2**number)
        if name in _DIVISIONS and number > 0:
            return self._quotient(name, left, number)
        if name in _REMAINDERS and number > 0 and left.step % number == 0:
            is_mask = name in _UNSIGNED and number.bit_count() == 1
            return _combined(operator.mod, left, right, 0) if is_mask or left.is_never_negative else None
        if name in ("andi", "and") and number > 0 and left.step % 2 ** number.bit_length() == 0:
            return _combined(operator.and_, left, right, 0)
        if name in ("andi", "and") and number and self._is_even_above(left, number & -number):
            return self._same(0, number & -number, left.given | right.given, left.is_never_negative)
        return None

    def _product(self, left: _Form, right: _Form) -> _Form | None:
        if (left.step and not self._is_even(right.table)) or (right.step and not self._is_even(left.table)):
            return None
        step = math.gcd(left.step * right.factor, right.step * left.factor)
        return _combined(operator.mul, left, right, step, counts_up=left.is_never_negative and right.is_never_negative)

    def _quotient(self, name: str, form: _Form, divisor: int) -> _Form | None:
        if name not in _FLOORING and not form.is_never_negative:
            # Rounding toward zero parts negative numbers at other places. Wrapping around keeps only powers of two.
            is_even = name in _UNSIGNED and self._is_even_above(form, divisor & -divisor)
            return self._same(0, 1, form.given, counts_up=divisor > 1) if is_even else None
        if form.step % divisor == 0:
            return msgspec.structs.replace(
                form, table=tuple(number // divisor for number in form.table), step=form.step // divisor
            )
        return self._same(0, 1, form.given, form.is_never_negative) if self._is_even_above(form, divisor) else None

    def _is_even_above(self, form: _Form, divisor: int) -> bool:
        """Whether each team agrees on the quotient, rounded down."""
        unit = math.gcd(form.step, divisor)
        return self._is_even([number // unit for number in form.table])

    def _quotient_of_either(self, dividend: Value, divisor: _Form, depth: int) -> _Form | None:
        """An affine floordiv divides a choice between x and -1 - x."""
        op, number = b.producer(dividend), divisor.constant
        if op is None or not _undoes_sign(op) or number is None or number <= 0:
            return None
        condition, *arms = (self._form(operand, depth - 1) for operand in ops.operands(op))
        if condition.step and self._is_even(condition.table) and all(self._is_even_above(arm, number) for arm in arms):
            return self._same(0, 1, condition.given | divisor.given | arms[0].given | arms[1].given, counts_up=True)
        return None

    def _compared(self, predicate: int, left: _Form, right: _Form) -> _Form | None:
        compare = _COMPARISONS[predicate]
        if left.is_natural and right.is_natural:
            return _combined(lambda one, other: int(compare(one, other)), left, right, 0)
        if compare in (operator.gt, operator.le):
            left, right = right, left
        difference = _combined(operator.sub, left, right, math.gcd(left.step, right.step))
        # Without a sign, the result also changes where an operand passes zero.
        tested = [difference, left, right] if predicate >= _FIRST_UNSIGNED else [difference]
        is_ordering = compare not in (operator.eq, operator.ne)
        if is_ordering and difference.step and all(self._is_even_above(each, difference.step) for each in tested):
            return self._same(0, 1, difference.given)
        return None

    def _selected(self, condition: _Form, chosen: _Form, otherwise: _Form) -> _Form | None:
        given = condition.given | chosen.given | otherwise.given
        if condition.step or chosen.step or otherwise.step:
            return None
        choices = zip(condition.table, chosen.table, otherwise.table, strict=True)
        return _Form(tuple(one if holds else other for holds, one, other in choices), 0, given)


def _combined(
    combine: Callable[[int, int], int], left: _Form, right: _Form, step: int, counts_up: bool = False
) -> _Form:
    return _Form(tuple(map(combine, left.table, right.table)), step, left.given | right.given, counts_up)


def _undoes_sign(op: Op) -> bool:
    """Whether it is `x < 0 ? c - y : x`, which is how `-1 - x` looks once it is folded."""
    if op.name != "arith.select":
        return False
    test, negated = map(b.producer, ops.operands(op)[:2])
    if test is None or negated is None or (test.name, negated.name) != ("arith.cmpi", "arith.subi"):
        return False
    is_sign = ops.integer_attribute(test, "predicate") == _SIGNED_LESS and known(test.operands[1]) == 0
    return is_sign and test.operands[0] == op.operands[2] and known(negated.operands[0]) is not None


def _before_insertions(matrix: Value) -> Value:
    """Each thread may change its own elements of a matrix, or choose not to."""
    op = b.producer(matrix)
    while op is not None and op.name == mma.INSERT:
        matrix = op.operands[1]
        op = b.producer(matrix)
    if op is None or op.name not in ("arith.select", "scf.if") or not mma.SPELLING.fullmatch(str(matrix.type)):
        return matrix
    number = ops.results(op).index(matrix)
    choices = [end.operands[number] for end in ops.children(op, "scf.yield")] or ops.operands(op)[1:]
    first, *others = map(_before_insertions, choices)
    return first if all(other == first for other in others) else matrix


def _from_jumps(argument: ir.BlockArgument[ir.Type]) -> list[Value]:
    """For the argument of a block that is jumped to: what the jumps there hand over, and what chooses among them."""
    holder = argument.owner.owner.operation
    jumps = [op for op in ops.children(holder) if argument.owner in list(op.successors)]
    handed = [value for jump in jumps for value in ops.operands(jump) if value.type == argument.type]
    return [*handed, *_divergence.conditions(holder)] if jumps else []
