"""Adds fast-math flags to float ops, as if the source had them."""

from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.spec.options import split_flags
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

_BOOLEANS = {"true": "fast", "false": "none"}
# Of arith, math, complex and vector, and of the LLVM dialect.
_ATTRIBUTES = ("fastmath", "fastmathFlags")


class FastMath(Rewrite, frozen=True):
    flags: str
    op_names: tuple[str, ...] = msgspec.field(name="ops")
    exceptions: tuple[str, ...] = msgspec.field(name="except")

    def triggers(self) -> Sequence[str]:
        return self.op_names

    def apply(self, module: Op) -> None:
        flags = [_BOOLEANS.get(name, name) for name, _ in split_flags(self.flags)]
        everything = ops.walk(module)
        names = ops.matching((op.name for op in everything), self.op_names)
        names -= ops.matching(names, self.exceptions)
        for op in everything:
            # An op that names a rounding mode asks for one exact result.
            if op.name in names and "roundingmode" not in op.attributes:
                _add(op, flags)


def _add(op: Op, flags: Sequence[str]) -> None:
    for name in _ATTRIBUTES:
        if name in op.attributes:
            kind, _, own = str(op.attributes[name]).removesuffix(">").partition("<")
            wanted = ",".join(flag for flag in (*own.split(","), *flags) if flag != "none")
            op.attributes[name] = ir.Attribute.parse(f"{kind}<{wanted or 'none'}>")
