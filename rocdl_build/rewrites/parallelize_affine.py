"""Runs MLIR's search for parallel affine loops, and keeps it from the loops that it would misjudge.

It takes two memref values for two buffers, though one may be a view of the other, and a vector for one element.
It also takes the condition of an affine.if to hold in its `else`, and aborts on one that scales by a symbol.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

import msgspec

from rocdl_build.artifacts.shaped_type import parse_shaped
from rocdl_build.rewrites import _accesses, _effects
from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op, Value


class ParallelizeAffine(Rewrite, frozen=True):
    pass_name: str = msgspec.field(name="pass")

    def triggers(self) -> Sequence[str]:
        return ("affine.for",)

    def apply(self, function: Op) -> None:
        obstacles = []
        for loop in filter(_would_be_misjudged, ops.find(function, "affine.for")):
            with b.before(ops.children(loop)[0]):
                # Any op with an effect that the pass cannot analyse will do.
                obstacles.append(b.create("gpu.barrier"))
        branches = list(filter(_has_misread_condition, ops.find(function, "affine.if")))
        conditions = [op.attributes["condition"] for op in branches]
        for op in branches:
            op.attributes["condition"] = _always(op.attributes["condition"])
        ops.run_passes(f"{function.name}({self.pass_name})", function)
        for op, condition in zip(branches, conditions, strict=True):
            op.attributes["condition"] = condition
        for op in obstacles:
            op.erase()


def _has_misread_condition(branch: Op) -> bool:
    _, _, constraints = str(branch.attributes["condition"]).partition(":")
    scales_by_symbol = re.search(r"(mod|div|\*) [(s]", constraints) is not None
    return scales_by_symbol or len(ops.regions(branch)[1].blocks) > 0


def _always(condition: ir.Attribute) -> ir.Attribute:
    """One that takes the same operands. The bindings cannot read a set out of its attribute."""
    variables, _, _ = str(condition).partition(":")
    return ir.Attribute.parse(f"{variables}: (0 >= 0)>")


def _would_be_misjudged(loop: Op) -> bool:
    uses: dict[Value, list[Op]] = {}
    for op in ops.walk(loop):
        if _effects.is_in(op, "memory.reads", "memory.writes"):
            uses.setdefault(_accesses.memrefs(ops.operands(op))[-1], []).append(op)
    buffers = {memref: _accesses.accesses_of(users) for memref, users in uses.items()}
    outside, function = b.taken_from_outside(loop), ops.enclosing(loop, "func.func")
    for memref, own in buffers.items():
        if not own.writes:
            continue
        others = [each for other, each in buffers.items() if other != memref]
        if any(own.writes & (each.reads | each.writes) for each in others):
            return True
        is_moving_view = memref not in outside and _accesses.origins(memref) != [memref]
        if is_moving_view or _overlaps_itself(memref, function) or any("vector" in op.name for op in uses[memref]):
            return True
    return False


def _overlaps_itself(memref: Value, function: Op) -> bool:
    """Only a memref with a layout of its own choosing can, and a view of one."""
    origins = _accesses.origins(memref)
    recast = [ops.result(op) for op in ops.find(function, "memref.reinterpret_cast")]
    return _accesses.shares(recast, set(origins)) or any(_has_crowded_layout(origin.type) for origin in origins)


def _has_crowded_layout(kind: ops.Type) -> bool:
    """Whether its type says that two elements may lie in one place. What is dynamic is taken to keep them apart."""
    if (shaped := parse_shaped(str(kind))) is None or shaped.strides is None:
        return shaped is not None and shaped.has_affine_layout
    axes = [
        (abs(stride), size or 2)
        for stride, size in zip(shaped.strides, shaped.shape, strict=True)
        if stride is not None
    ]
    reach = 0
    for stride, size in sorted(axes):
        if size > 1 and stride <= reach:
            return True
        reach += stride * (size - 1)
    return False
