"""The integer ops of arith and math. tests/e2e/test_values_widths.py has more widths, on fewer chips."""

from ops.rows import _integers as integers
from ops.rows._elementwise import ROW, SCALAR, table


def row(form, kind, *groups, shape=SCALAR):
    return table(form, integers.inputs(kind), [case for group in groups for case in group(kind)], shapes=(shape,))


ROWS = [
    row("i32, i1 to i128, index", "i32", integers.plain, integers.divisions, integers.extended, integers.casts),
    row("i32; every predicate", "i32", integers.comparisons),
    row("i32; nsw, nuw, nneg, exact", "i32", integers.flagged),
    row("i32", "i32", integers.of_math),
    row("i64", "i64", integers.plain, integers.extended),
    row("vectors of i16", "i16", integers.plain, shape=ROW),
    row("vectors of i4", "i4", lambda kind: integers.plain(kind)[:3], shape=ROW),
]
