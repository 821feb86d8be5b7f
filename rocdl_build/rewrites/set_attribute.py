"""Gives the anchor an attribute. A function's declaration, or an op that has one of that name, stays as it is."""

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op
from rocdl_build.worker.warning import warn


class SetAttribute(Rewrite, frozen=True):
    name: str
    # In MLIR's syntax. Without it, the attribute is the string `text`.
    attribute: str = ""
    text: str = ""

    def apply(self, op: Op) -> None:
        if not ops.has_body(op):
            return
        value = ir.Attribute.parse(self.attribute) if self.attribute else ir.StringAttr.get(self.text)
        if self.name not in op.attributes:
            op.attributes[self.name] = value
        elif op.attributes[self.name] != value:
            warn(op, f"this {op.name} has another {self.name} already, so the option does not set it")
