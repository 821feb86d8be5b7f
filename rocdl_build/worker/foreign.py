"""Says so when a source fails because it holds a dialect that is not this pipeline's."""

import re

import msgspec

from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import SOURCE
from rocdl_build.spec.dialects import foreign_dialect
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Log, at_op
from rocdl_build.worker.ops import Op

_UNKNOWN_DIALECT = re.compile(
    r"Dialect `(\w+)' not found"  # an op in custom form
    r"|[#!]\"?(\w+)\b.*unregistered dialect",  # an attribute or a type
    re.DOTALL,
)


def _about(name: str) -> str | None:
    if not (dialect := foreign_dialect(name)):
        return None
    way_out = "no shipped pipeline reads it, so lower it to MLIR's gpu dialect first"
    if dialect.pipeline:
        way_out = f"the pipeline '{dialect.pipeline}' reads it (--pipeline, or `pipeline` in a project)"
    return f"'{dialect.name}' is a foreign dialect, of {dialect.owner}; {way_out}"


def _unknown_dialect(item: Diagnostic, source: bytes) -> str | None:
    if found := _UNKNOWN_DIALECT.search(item.message):
        return found[1] or found[2]
    if "unregistered dialect" not in item.message or not item.line:
        return None
    # The parser does not name an op in generic form, and points just past its name.
    before = source.split(b"\n")[item.line - 1][: item.column]
    dialects = re.findall(rb'"(\w+)\.[\w.]+"', before)
    return dialects[-1].decode() if dialects else None


def explain_parse_errors(source: bytes, log: Log, file: str = SOURCE) -> None:
    for position, item in enumerate(log.items):
        if item.file == file and (dialect := _unknown_dialect(item, source)):
            unknown = f"'{dialect}' is a foreign dialect, or a misspelt one: the pinned MLIR does not have it"
            log.items[position] = msgspec.structs.replace(item, message=_about(dialect) or unknown, notes=())


def explain_leftovers(top: Op, log: Log) -> None:
    """For a stage that has failed. The errors of the steps that met such an op are only its consequences."""
    everything = ops.walk(top)
    mentions = [(op, op.name) for op in everything]
    functions = [op for op in everything if "function_type" in op.attributes]
    mentions += [(op, kind) for op in functions for kind in re.findall(r"![\w.]+", str(op.attributes["function_type"]))]
    about = {name: _about(name) for name in {name for _, name in mentions}}
    for op, name in mentions:
        if about[name]:
            log.items = [item for item in log.items if item.severity != "error"]
            log.add(at_op(op, "error", f"{name} has no lowering here: {about[name]}"))
            return
