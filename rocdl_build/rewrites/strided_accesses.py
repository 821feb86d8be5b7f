"""Vector accesses that upstream lowers only where a row's elements lie side by side, element by element."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._storage import Access
from rocdl_build.rewrites._vectors import part, shape_of
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

_INDEXED = ("vector.gather", "vector.scatter")


class StridedAccesses(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return (*_INDEXED, "vector.load", "vector.store")

    def apply(self, top: Op) -> None:
        for op in ops.find(top, *self.triggers()):
            access = Access.of(op)
            if not isinstance(access.buffer.type, ir.MemRefType) or isinstance(access.element, ir.VectorType):
                continue
            is_strided = not _has_dense_rows(access.buffer.type)
            if op.name in _INDEXED and (is_strided or (op.name == "vector.scatter" and len(shape_of(access.data)) > 1)):
                with b.before(op):
                    b.replace(op, *_by_elements(access))
            elif is_strided and math.prod(shape_of(_vector(access))) == 1:
                with b.before(op):
                    b.replace(op, *_as_scalar(access))


def _has_dense_rows(kind: ir.MemRefType) -> bool:
    if isinstance(kind.layout, ir.StridedLayoutAttr):
        return kind.layout.strides[-1:] in ([], [1])
    return kind.affine_map == ir.AffineMap.get_identity(kind.rank)


def _vector(access: Access) -> Value:
    return ops.result(access.op) if access.data_at is None else access.data


def _as_scalar(access: Access) -> list[Value]:
    vector, attributes = _vector(access), ops.attributes(access.op)
    if access.op.name == "vector.store":
        element = part(vector, *(0 for _ in shape_of(vector)))
        b.create("memref.store", [], [element, access.buffer, *access.indices], **attributes)
        return []
    element = b.value("memref.load", access.element, access.buffer, *access.indices, **attributes)
    return [b.value("vector.broadcast", vector.type, element)]


def _by_elements(access: Access) -> list[Value]:
    distances, mask, data = access.after_indices
    elements: list[Value] = []
    for position in itertools.product(*map(range, shape_of(data))):
        chosen, item, distance = (part(each, *position) for each in (mask, data, distances))
        if distance.type != b.index():
            distance = b.value("arith.index_cast", b.index(), distance)
        place = [access.buffer, *access.indices[:-1], b.arith("addi", access.indices[-1], distance)]
        if access.op.name == "vector.scatter":
            b.branch(chosen, [], functools.partial(_store, item, place))
        else:
            load = functools.partial(_load, place)
            elements += b.branch(chosen, [item.type], load, functools.partial(list, [item]))
    return [b.value("vector.from_elements", data.type, *elements)] if elements else []


def _load(place: list[Value]) -> b.Values:
    return [b.value("memref.load", b.element_type(place[0].type), *place)]


def _store(item: Value, place: list[Value]) -> b.Values:
    b.create("memref.store", [], [item, *place])
    return []
