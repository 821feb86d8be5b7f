"""Replaces each linalg.softmax on buffers by the loops that a template gives for it."""

from collections.abc import Sequence

from rocdl_build.rewrites import _templates
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


class ExpandSoftmax(Rewrite, frozen=True):
    template: str

    def triggers(self) -> Sequence[str]:
        return ("linalg.softmax",)

    def apply(self, top: Op) -> None:
        for op in ops.find(top, "linalg.softmax"):
            buffers = ops.operands(op)
            kinds = [buffer.type for buffer in buffers]
            if not all(
                isinstance(kind, ir.MemRefType) and isinstance(kind.element_type, ir.FloatType) for kind in kinds
            ):
                raise Refusal(op, "linalg.softmax is lowered only for floats, and in a kernel only on memrefs")
            source, destination = map(_templates.described, buffers)
            names = {"input": source, "output": destination, "dimension": ops.integer_attribute(op, "dimension")}
            _templates.expand(op, self.template, names, buffers)
