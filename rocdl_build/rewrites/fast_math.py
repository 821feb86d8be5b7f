"""Adds fast-math flags to float ops, as if the source had them."""

from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.spec.options import split_flags
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

_ALL = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
_SHORTHANDS = {"true": _ALL, "fast": _ALL, "false": ()}
# Of arith, math, complex and vector, and of the LLVM dialect.
_ATTRIBUTES = ("fastmath", "fastmathFlags")


class FastMath(Rewrite, frozen=True):
    flags: str
    op_names: tuple[str, ...] = msgspec.field(name="ops")
    exceptions: tuple[str, ...] = msgspec.field(name="except")
    # A search for the largest or smallest starts from an infinity or a NaN, which `ninf` or `nnan` would make poison.
    keep_infinities: tuple[str, ...] = ()
    keep_nans: tuple[str, ...] = ()

    def triggers(self) -> Sequence[str]:
        return self.op_names

    def apply(self, module: Op) -> None:
        flags = [flag for name, _ in split_flags(self.flags) for flag in _SHORTHANDS.get(name, [name])]
        everything = ops.walk(module)
        names = ops.matching((op.name for op in everything), self.op_names)
        names -= ops.matching(names, self.exceptions)
        spared = {"ninf": ops.matching(names, self.keep_infinities), "nnan": ops.matching(names, self.keep_nans)}
        for op in everything:
            # An op that names a rounding mode asks for one exact result.
            if op.name in names and "roundingmode" not in op.attributes:
                _add(op, [flag for flag in flags if op.name not in spared.get(flag, ())])


def _add(op: Op, flags: Sequence[str]) -> None:
    for name in _ATTRIBUTES:
        if name in op.attributes:
            kind, _, own = str(op.attributes[name]).removesuffix(">").partition("<")
            wanted = ",".join(flag for flag in (*own.split(","), *flags) if flag != "none")
            op.attributes[name] = ir.Attribute.parse(f"{kind}<{wanted or 'none'}>")
