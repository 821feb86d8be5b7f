"""Aligns dynamic LDS. As an array of bytes, it would start right after the static LDS, at any address."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op

_LDS = 3


class AlignDynamicLds(Rewrite, frozen=True):
    # In bytes.
    alignment: int

    def triggers(self) -> Sequence[str]:
        return ("llvm.mlir.global",)

    def apply(self, module: Op) -> None:
        for op in ops.children(module, "llvm.mlir.global"):
            is_bytes = str(ops.attribute(op, "global_type")) == "!llvm.array<0 x i8>"
            if is_bytes and ops.integer_attribute(op, "addr_space", 0) == _LDS and "alignment" not in op.attributes:
                op.attributes["alignment"] = b.number(self.alignment)
