"""Ops on n-D vectors that upstream lowers only for one dimension or for constant positions."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value


class VectorRows(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("vector.*load", "vector.*store", "vector.extract", "vector.insert")

    def apply(self, top: Op) -> None:
        for op in ops.find(top, "vector.load", "vector.store", "vector.maskedload", "vector.maskedstore"):
            _split_access(op)
        for op in ops.find(top, "vector.extract", "vector.insert"):
            _with_constant_rows(op)


def _split_access(op: Op) -> None:
    """A load or store of an n-D vector becomes one for each row."""
    operands = ops.operands(op)
    if op.name == "vector.store":
        data, buffer_at = operands[0], 1
    elif op.name == "vector.maskedstore":
        data, buffer_at = operands[-1], 0
    else:
        data, buffer_at = ops.result(op), 0
    kind, buffer = ir.VectorType(data.type), ir.MemRefType(operands[buffer_at].type)
    if kind.rank > 1 and not isinstance(buffer.element_type, ir.VectorType):
        with b.before(op):
            b.replace(op, *_by_rows(op.name, operands, buffer_at + 1 + buffer.rank, kind))


def _row_type(kind: ir.VectorType) -> Type:
    return ir.VectorType.get(kind.shape[1:], kind.element_type) if kind.rank > 1 else kind.element_type


def _row_count(vector: Value) -> int:
    return ir.VectorType(vector.type).shape[0]


def _row(vector: Value, number: int) -> Value:
    kind = _row_type(ir.VectorType(vector.type))
    return b.value("vector.extract", kind, vector, static_position=ir.DenseI64ArrayAttr.get([number]))


def _with_row(vector: Value, number: int, row: Value) -> Value:
    return b.value("vector.insert", vector.type, row, vector, static_position=ir.DenseI64ArrayAttr.get([number]))


def _by_rows(name: str, operands: list[Value], indices_end: int, kind: ir.VectorType) -> list[Value]:
    """Returns the op's results: the vector for a load, and nothing for a store."""
    results = [kind] if name.endswith("load") else []
    if kind.rank == 1:
        return ops.results(b.create(name, results, operands))
    wholes = [b.poison(result) for result in results]
    row_index_at = indices_end - kind.rank
    for number in range(kind.shape[0]):
        row_operands = [_row(item, number) if isinstance(item.type, ir.VectorType) else item for item in operands]
        row_operands[row_index_at] = b.arith("addi", operands[row_index_at], number)
        rows = _by_rows(name, row_operands, indices_end, ir.VectorType(_row_type(kind)))
        wholes = [_with_row(whole, number, row) for whole, row in zip(wholes, rows, strict=True)]
    return wholes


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
        position = _position(static, dynamic)
        b.replace(op, _extracted(vector, position) if item is None else _inserted(vector, position, item))


def _position(static: list[int], dynamic: list[Value]) -> list[Value]:
    """One index for each dimension. `dynamic` fills the gaps in `static`, in order."""
    given = iter(dynamic)
    return [next(given) if ir.ShapedType.is_dynamic_size(at) else b.constant(at, b.index()) for at in static]


def _extracted(vector: Value, position: list[Value]) -> Value:
    if not position:
        return vector
    found = _row(vector, 0)
    for number in range(1, _row_count(vector)):
        found = b.select(b.compare("eq", position[0], number), _row(vector, number), found)
    return _extracted(found, position[1:])


def _inserted(vector: Value, position: list[Value], item: Value) -> Value:
    if not position:
        return item
    changed = _inserted(_extracted(vector, position[:1]), position[1:], item)
    for number in range(_row_count(vector)):
        row = b.select(b.compare("eq", position[0], number), changed, _row(vector, number))
        vector = _with_row(vector, number, row)
    return vector
