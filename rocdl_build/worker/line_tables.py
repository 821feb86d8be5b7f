"""Gives a gpu module debug information that names the user's own files and lines."""

from __future__ import annotations

import os

from rocdl_build.errors import Diagnostic
from rocdl_build.places import place_in_source
from rocdl_build.plan.pass_text import nested
from rocdl_build.protocol import Place, SourceLines
from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import place_of_op
from rocdl_build.worker.ops import Op


def has_debug_info(function: Op) -> bool:
    return ops.DEBUG_INFO.decode() in str(function.location)


def add_line_tables(holder: Op, lines: SourceLines) -> None:
    """`holder` has one gpu module. No place in the normalised text is left, since those move with any edit above."""
    passes = shipped.mlir_facts()["passes"]
    functions = [op for op in ops.children(ops.children(holder)[0], "llvm.func") if ops.has_body(op)]
    own = {op: op.location for function in functions if has_debug_info(function) for op in ops.walk(function)}
    placed = [op for function in functions for op in ops.walk(function) if op not in own]
    places = _in_source([place_of_op(op) for op in placed], lines)
    ops.run_passes(nested([((), passes["strip-locations"])]), holder)
    # A folder here would be taken for the one that the compiler ran in, and put before every name.
    holder.location = ir.Location.file(os.path.basename(lines.files[0]), 0, 0)
    for op, place in zip(placed, places, strict=True):
        op.location = ir.Location.file(*place)
    for op, location in own.items():
        op.location = location
    ops.run_passes(nested([((), passes["add-line-tables"])]), holder)


def _in_source(places: list[Place], lines: SourceLines) -> list[Place]:
    source, *libraries = lines.files
    found = place_in_source((Diagnostic("remark", "", *place) for place in places), source, lines.places, libraries)
    return [(item.file, item.line, item.column) for item in found]
