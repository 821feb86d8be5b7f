"""Gives the anchor an attribute. A function's declaration, or an op that has one of that name, stays as it is."""

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class SetAttribute(Rewrite, frozen=True):
    name: str
    # In MLIR's syntax. Without it, the attribute is the string `text`.
    attribute: str = ""
    text: str = ""

    def apply(self, op: Op) -> None:
        if ops.has_body(op) and self.name not in op.attributes:
            value = ir.Attribute.parse(self.attribute) if self.attribute else ir.StringAttr.get(self.text)
            op.attributes[self.name] = value
