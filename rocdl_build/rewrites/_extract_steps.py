"""Finds each tensor.extract that MLIR's vectorizer would take for a contiguous read, though it is none.

It does so if one term of the last index is a loop's own, whatever the other terms do along that loop.
"""

from __future__ import annotations

import re

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

# Stands for every loop, since an operand's element can change along any.
_ANY_LOOP = -1


class _Term(msgspec.Struct, frozen=True):
    changes_along: set[int]
    is_a_loops_index: bool = False


def uneven_extracts(top: Op) -> list[Op]:
    extracts = [op for op in ops.find(top, "tensor.extract") if ops.parent(op).name.startswith("linalg.")]
    return [op for op in extracts if len(ops.operands(op)) > 1 and _is_uneven(_terms(ops.operands(op)[-1], op.block))]


def _is_uneven(terms: list[_Term]) -> bool:
    return any(
        other is not term and other.changes_along & {*term.changes_along, _ANY_LOOP}
        for term in terms
        if term.is_a_loops_index
        for other in terms
    )


def _terms(index: Value, body: ir.Block) -> list[_Term]:
    maker = b.producer(index)
    if maker is not None and maker.name == "arith.addi":
        return [term for operand in ops.operands(maker) for term in _terms(operand, body)]
    if maker is not None and maker.name == "affine.apply":
        return _affine_terms(ir.AffineMapAttr(maker.attributes["map"]).value.results[0], maker, body)
    return [_Term(_loops_of(index, body), is_a_loops_index=maker is not None and maker.name == "linalg.index")]


def _affine_terms(expression: ir.AffineExpr, apply: Op, body: ir.Block) -> list[_Term]:
    if isinstance(expression, ir.AffineAddExpr):
        return _affine_terms(expression.lhs, apply, body) + _affine_terms(expression.rhs, apply, body)
    first = {"d": 0, "s": ir.AffineMapAttr(apply.attributes["map"]).value.n_dims}
    names = re.findall(r"\b([ds])(\d+)", str(expression))
    used = [ops.operands(apply)[first[kind] + int(number)] for kind, number in names]
    if isinstance(expression, ir.AffineDimExpr | ir.AffineSymbolExpr):
        return _terms(used[0], body)
    return [_Term({loop for operand in used for loop in _loops_of(operand, body)})]


def _loops_of(value: Value, body: ir.Block) -> set[int]:
    if (maker := b.producer(value)) is None:
        return {_ANY_LOOP} if value.owner == body else set()
    if maker.block != body:
        return set()
    if maker.name == "linalg.index":
        return {ops.integer_attribute(maker, "dim")}
    return {loop for operand in ops.operands(maker) for loop in _loops_of(operand, body)}
