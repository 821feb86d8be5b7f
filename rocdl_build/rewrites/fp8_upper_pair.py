"""Moves the pair that amdgpu.ext_packed_fp8 converts to the upper half of its register."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class Fp8UpperPair(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("amdgpu.ext_packed_fp8",)

    def apply(self, module: Op) -> None:
        for op in ops.find(module, *self.triggers()):
            if not isinstance(ops.result(op).type, ir.VectorType) or ops.integer_attribute(op, "index") != 0:
                continue
            (source,) = ops.operands(op)
            element = b.element_type(source.type)
            with b.before(op):
                if not isinstance(source.type, ir.VectorType):
                    source = b.value("vector.broadcast", ir.VectorType.get([1], element), source)
                twice = ir.DenseI64ArrayAttr.get([0, 1, 0, 1])
                op.operands[0] = b.value("vector.shuffle", ir.VectorType.get([4], element), source, source, mask=twice)
            op.attributes["index"] = b.number(1, 32)
