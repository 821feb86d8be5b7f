"""Ops on n-D vectors that upstream lowers only for one dimension or for constant positions."""

from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


def rewrite(top: Op, options: dict[str, Any]) -> None:
    for op in ops.find(top, "vector.load", "vector.store", "vector.maskedload", "vector.maskedstore"):
        operands = list(op.operands)
        buffer = next(item for item in operands if isinstance(item.type, ir.MemRefType))
        kind = next(item.type for item in (*op.results, *operands[::-1]) if isinstance(item.type, ir.VectorType))
        if kind.rank > 1 and not isinstance(buffer.type.element_type, ir.VectorType):
            with b.before(op):
                whole = _by_rows(op.name, operands, operands.index(buffer) + 1 + buffer.type.rank, kind)
            b.replace(op, *whole)
    for op in ops.find(top, "vector.extract", "vector.insert"):
        _with_constant_rows(op)


def _row_type(kind: ops.Type) -> ops.Type:
    return ir.VectorType.get(kind.shape[1:], kind.element_type) if kind.rank > 1 else kind.element_type


def _row(vector: Value, number: int) -> Value:
    return b.value("vector.extract", _row_type(vector.type), vector, static_position=ir.DenseI64ArrayAttr.get([number]))


def _with_row(vector: Value, number: int, row: Value) -> Value:
    return b.value("vector.insert", vector.type, row, vector, static_position=ir.DenseI64ArrayAttr.get([number]))


def _by_rows(name: str, operands: list[Value], indices_end: int, kind: ops.Type) -> list[Value]:
    results = [kind] if name.endswith("load") else []
    if kind.rank == 1:
        return list(b.create(name, results, operands).results)
    wholes = list(map(b.poison, results))
    for number in range(kind.shape[0]):
        own = [_row(item, number) if isinstance(item.type, ir.VectorType) else item for item in operands]
        own[indices_end - kind.rank] = b.arith("addi", own[indices_end - kind.rank], number)
        rows = _by_rows(name, own, indices_end, _row_type(kind))
        wholes = [_with_row(whole, number, row) for whole, row in zip(wholes, rows, strict=True)]
    return wholes


def _with_constant_rows(op: Op) -> None:
    """Rows are separate registers, so a row chosen at run time is a chain of selects."""
    is_insert = op.name == "vector.insert"
    vector, *dynamic = list(op.operands)[is_insert:]
    static, given = list(op.attributes["static_position"]), iter(dynamic)
    if not any(map(ir.ShapedType.is_dynamic_size, static[: vector.type.rank - 1])):
        return
    with b.before(op):
        position = [next(given) if ir.ShapedType.is_dynamic_size(at) else b.constant(at, b.index()) for at in static]
        b.replace(op, _inserted(vector, position, op.operands[0]) if is_insert else _extracted(vector, position))


def _extracted(vector: Value, position: list[Value]) -> Value:
    if not position:
        return vector
    found = _row(vector, 0)
    for number in range(1, vector.type.shape[0]):
        found = b.select(b.compare("eq", position[0], number), _row(vector, number), found)
    return _extracted(found, position[1:])


def _inserted(vector: Value, position: list[Value], item: Value) -> Value:
    if not position:
        return item
    changed = _inserted(_extracted(vector, position[:1]), position[1:], item)
    for number in range(vector.type.shape[0]):
        vector = _with_row(
            vector, number, b.select(b.compare("eq", position[0], number), changed, _row(vector, number))
        )
    return vector
