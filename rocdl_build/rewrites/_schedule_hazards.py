"""Marks the ops that MLIR would vectorize, pad, tile or fuse wrongly, and has a schedule refused if it comes to one."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator

from rocdl_build.rewrites import _extract_steps, _fused_starts, _padded_totals, _shared_starts
from rocdl_build.spec import shipped
from rocdl_build.worker import lookouts, ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

_STRIDED = "would drop this slice's strides; leave it out of what is vectorized"
_UNEVEN = "can take this index to rise by one along a loop, though it may not; leave this op out of what is vectorized"
_PADDED = "can pad a reduced axis with zeros, which would change this result; tile it, or pad with a neutral value"
_WINDOW = "can widen this op's window, whatever it pads with; tile the op instead"
_CUT = "tiles an axis of this op that must stay whole; give its first two tile sizes as 0"


@contextlib.contextmanager
def watched(script: Op, top: Op) -> Iterator[None]:
    facts = shipped.mlir_facts()["transforms"]
    vectorizers = ops.find(script, *facts["vectorize"])
    padders = list(filter(_pads_with_zeros, ops.find(script, *facts["pad"], *facts["promote"])))
    hazards: dict[str, tuple[list[Op], Callable[[Op], list[Op]], str]] = {
        "rocdl_build.strided": (vectorizers, _strided_slices, _STRIDED),
        "rocdl_build.uneven": (vectorizers, _extract_steps.uneven_extracts, _UNEVEN),
        "rocdl_build.changed_by_zeros": (padders, _padded_totals.changed_by_zeros, _PADDED),
        "rocdl_build.has_window": (ops.find(script, *facts["pad-loops"]), _padded_totals.over_windows, _WINDOW),
    }
    for mark, (transforms, find_ops, cause) in hazards.items():
        # A mark is copied with its op, so the tiles have it too.
        for op in find_ops(top) if transforms else ():
            op.attributes[mark] = ir.UnitAttr.get()
        for transform in transforms:
            lookouts.add(transform, f"attributes {{{mark}}}", cause)
    _fused_starts.add_lookouts(script)
    _shared_starts.add_lookouts(script, top)
    for transform in ops.find(script, *facts["tile-sizes"]):
        if {0, 1} & set(_fused_starts.tiled_axes(transform)):
            lookouts.add(transform, f"ops{{{json.dumps(facts['two-whole-axes'])}}}", _CUT)
    yield
    for op in ops.walk(top):
        for mark in (*hazards, _fused_starts.MARK, _shared_starts.MARK):
            if mark in op.attributes:
                del op.attributes[mark]


def _strided_slices(top: Op) -> list[Op]:
    def is_strided(op: Op) -> bool:
        axes = zip(ops.integer_array(op, "static_sizes"), ops.integer_array(op, "static_strides"), strict=True)
        return any(size != 1 and stride != 1 for size, stride in axes)

    return list(filter(is_strided, ops.find(top, "tensor.insert_slice")))


def _pads_with_zeros(transform: Op) -> bool:
    given = ops.attributes(transform)
    if transform.name in shipped.mlir_facts()["transforms"]["promote"]:
        return "use_full_tiles_by_default" in given or "true" in str(given.get("use_full_tile_buffers"))
    values = ir.ArrayAttr(given["padding_values"]) if "padding_values" in given else ()
    return all(isinstance(value, ir.FloatAttr | ir.IntegerAttr) and value.value == 0 for value in values)
