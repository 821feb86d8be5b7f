"""Refuses a schedule that has tiled an axis whose tiles depend on each other. MLIR does as it is told."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import msgspec

from rocdl_build.rewrites import _build as b
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log, Refusal
from rocdl_build.worker.ops import Op

# Tiling copies an op's attributes to its tiles.
_WAS_WHOLE = "rocdl_build.was_whole"
_MLIRS_WARNING = "tiling is not thread safe"
_RACE = "; the tiles of a reduced axis would race, so leave it whole, or use tile_reduction_using_forall"


@contextlib.contextmanager
def checked(top: Op, log: Log) -> Iterator[None]:
    for op in ops.find(top, "linalg.softmax"):
        if not _is_cut(op):
            op.attributes[_WAS_WHOLE] = ir.UnitAttr.get()
    yield
    for op in ops.find(top, "linalg.softmax"):
        if _WAS_WHOLE in op.attributes:
            del op.attributes[_WAS_WHOLE]
            if _is_cut(op):
                raise Refusal(op, "the schedule tiles this softmax along its own dimension; leave that whole")
    for position, item in enumerate(log.items):
        if item.message.startswith(_MLIRS_WARNING):
            log.items[position] = msgspec.structs.replace(item, severity="error", message=item.message + _RACE)


def _is_cut(softmax: Op) -> bool:
    """Whether its input is a slice that may not start where the softmax's dimension does."""
    source, axis = ops.operands(softmax)[0], ops.integer_attribute(softmax, "dimension")
    maker = b.producer(source)
    if maker is None or maker.name not in ("tensor.extract_slice", "memref.subview"):
        return False
    whole, part = ir.ShapedType(ops.operands(maker)[0].type), ir.ShapedType(source.type)
    if whole.rank != part.rank or 0 <= whole.shape[axis] == part.shape[axis]:
        return False
    given = map(b.constant_of, ops.operands(maker)[1:])
    dynamic = ir.ShapedType.get_dynamic_stride_or_offset()
    offsets = [next(given) if each == dynamic else each for each in ops.integer_array(maker, "static_offsets")]
    return offsets[axis] != 0
