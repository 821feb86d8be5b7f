"""Gives a stride of 1 to each axis on which a slice of a tensor has one element.

With another, MLIR cannot tell which axis a slice of lower rank has dropped, and aborts.
"""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class UnitSlices(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("tensor.extract_slice", "tensor.insert_slice", "tensor.parallel_insert_slice")

    def apply(self, top: Op) -> None:
        dynamic = ir.ShapedType.get_dynamic_size()
        for op in ops.find(top, *self.triggers()):
            axes = list(
                zip(ops.integer_array(op, "static_sizes"), ops.integer_array(op, "static_strides"), strict=True)
            )
            strides = [1 if size == 1 and stride != dynamic else stride for size, stride in axes]
            op.attributes["static_strides"] = ir.DenseI64ArrayAttr.get(strides)
            # The dynamic strides are the last operands.
            sizes = [size for size, stride in axes if stride == dynamic]
            for number, size in enumerate(sizes, len(op.operands) - len(sizes)):
                if size == 1:
                    with b.before(op):
                        op.operands[number] = b.constant(1, b.index())
