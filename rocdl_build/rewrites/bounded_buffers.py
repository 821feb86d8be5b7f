"""Gives a static size to each buffer in a parallel loop or a launch whose dynamic sizes have a known bound.

So the temporary of a tile that may be cut short at an edge fits in a kernel, which has no heap.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _mapping
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value

_HOLDERS = ("gpu.launch", *_mapping.LOOPS)


class BoundedBuffers(Rewrite, frozen=True):
    most_elements: int

    def triggers(self) -> Sequence[str]:
        return ("memref.alloc",)

    def apply(self, function: Op) -> None:
        for op in ops.find(function, "memref.alloc"):
            kind = ir.MemRefType(ops.result(op).type)
            if kind.has_static_shape or not b.is_row_major(kind):
                continue
            bounds = [_bound(size) for size in ops.operands(op)] + [size for size in kind.shape if size >= 0]
            is_for_a_kernel = ops.enclosing(op, *_HOLDERS, function.name) != function
            if is_for_a_kernel and 0 < (count := math.prod(bounds)) <= self.most_elements:
                _make_static(op, kind, int(count))


def _bound(size: Value) -> float:
    if (fixed := b.constant_of(size)) is not None:
        return fixed if fixed >= 0 else math.inf
    op = b.producer(size)
    if op is not None and op.name in ("arith.minsi", "arith.maxsi"):
        return (min if op.name == "arith.minsi" else max)(map(_bound, ops.operands(op)))
    return math.inf


def _make_static(op: Op, kind: ir.MemRefType, count: int) -> None:
    strides, _ = kind.get_strides_and_offset()
    with b.before(op):
        sizes = b.mixed_indices(kind.shape, ops.operands(op))
        dynamic_strides = [_mapping.product(sizes[axis + 1 :]) for axis, each in enumerate(strides) if each < 0]
        flat = ir.MemRefType.get([count], kind.element_type, memory_space=kind.memory_space)
        attributes = ops.attributes(op) | {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([0, 0])}
        buffer = b.value("memref.alloc", flat, **attributes)
        view = b.reinterpreted(buffer, kind, sizes=ops.operands(op), strides=dynamic_strides)
    b.replace(op, view)
