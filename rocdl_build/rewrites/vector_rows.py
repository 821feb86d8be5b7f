"""Ops on n-D vectors that upstream lowers only for one dimension or for constant positions."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _storage
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._storage import Access
from rocdl_build.rewrites._vectors import part, shape_of, with_part
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

_ACCESSES = ("vector.*load", "vector.*store")


class VectorRows(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return (*_ACCESSES, "vector.extract", "vector.insert")

    def apply(self, top: Op) -> None:
        for op in ops.find(top, *ops.matching(_storage.ACCESSES, _ACCESSES)):
            _split_access(Access.of(op))
        for op in ops.find(top, "vector.extract", "vector.insert"):
            _with_constant_rows(op)


def _split_access(access: Access) -> None:
    """A load or store of an n-D vector becomes one for each row."""
    op = access.op
    shape = shape_of(ops.result(op) if access.data_at is None else access.data)
    if len(shape) < 2 or isinstance(access.element, ir.VectorType):
        return
    # An alignment holds only for the first row.
    attributes = {name: each for name, each in ops.attributes(op).items() if name != "alignment"}
    first_index = access.buffer_at + 1 + len(access.indices) - len(shape)
    with b.before(op):
        wholes = [b.poison(result.type) for result in ops.results(op)]
        row_types = [ir.VectorType.get(shape[-1:], access.element) for _ in wholes]
        for position in itertools.product(*map(range, shape[:-1])):
            operands = [part(each, *position) if isinstance(each.type, ir.VectorType) else each for each in op.operands]
            for at, distance in enumerate(position, first_index):
                operands[at] = b.arith("addi", operands[at], distance)
            rows = ops.results(b.create(op.name, row_types, operands, **attributes))
            wholes = [with_part(whole, row, *position) for whole, row in zip(wholes, rows, strict=True)]
        b.replace(op, *wholes)


def _with_constant_rows(op: Op) -> None:
    """Rows are separate registers, so a row chosen at run time is a chain of selects."""
    if op.name == "vector.insert":
        item, vector, *dynamic = ops.operands(op)
    else:
        item = None
        vector, *dynamic = ops.operands(op)
    static = ops.integer_array(op, "static_position")
    row_position = static[: ir.VectorType(vector.type).rank - 1]
    if not any(map(ir.ShapedType.is_dynamic_size, row_position)):
        return
    with b.before(op):
        position = b.mixed_indices(static, dynamic)
        b.replace(op, _extracted(vector, position) if item is None else _inserted(vector, position, item))


def _extracted(vector: Value, position: list[Value]) -> Value:
    if not position:
        return vector
    found = part(vector, 0)
    for number in range(1, shape_of(vector)[0]):
        found = b.select(b.compare("eq", position[0], number), part(vector, number), found)
    return _extracted(found, position[1:])


def _inserted(vector: Value, position: list[Value], item: Value) -> Value:
    if not position:
        return item
    changed = _inserted(_extracted(vector, position[:1]), position[1:], item)
    for number in range(shape_of(vector)[0]):
        row = b.select(b.compare("eq", position[0], number), changed, part(vector, number))
        vector = with_part(vector, row, number)
    return vector
