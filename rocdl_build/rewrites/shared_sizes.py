"""Gives each operand and result of an op the static sizes that another of them has for the same axis.

MLIR lowers some tosa ops wrongly where one side knows a size that the other leaves dynamic.
"""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Type, Value


class SharedSizes(Rewrite, frozen=True):
    # An op's name, then a word for each operand and each result, with a letter for each axis. One letter is one size.
    axes: tuple[str, ...]

    def triggers(self) -> Sequence[str]:
        return [entry.split()[0] for entry in self.axes]

    def apply(self, function: Op) -> None:
        for name, *words in map(str.split, self.axes):
            for op in ops.find(function, name):
                _share(op, words)


def _share(op: Op, words: Sequence[str]) -> None:
    operands, results = ops.operands(op), ops.results(op)
    kinds = _refined([each.type for each in operands + results], words)
    for position, (operand, kind) in enumerate(zip(operands, kinds, strict=False)):
        if kind != operand.type:
            with b.before(op):
                op.operands[position] = b.value("tensor.cast", kind, operand)
    for result, kind in zip(results, kinds[len(operands) :], strict=True):
        if kind != result.type:
            _refine_result(op, result, kind)


def _refined(kinds: Sequence[Type], words: Sequence[str]) -> list[Type]:
    shapes = [kind.shape if isinstance(kind, ir.RankedTensorType) else [] for kind in kinds]
    named = [list(zip(word, shape, strict=False)) for word, shape in zip(words, shapes, strict=True)]
    known = {letter: size for sizes in named for letter, size in sizes if size >= 0}
    return [
        ir.RankedTensorType.get([known.get(letter, size) for letter, size in sizes], b.element_type(kind))
        if 0 < len(sizes) == len(shape)
        else kind
        for kind, shape, sizes in zip(kinds, shapes, named, strict=True)
    ]


def _refine_result(op: Op, result: Value, kind: Type) -> None:
    with b.after(op):
        cast = b.create("tensor.cast", [result.type], [result])
    b.replace_outside(result, ops.result(cast), cast)
    result.set_type(kind)
