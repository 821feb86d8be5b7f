"""Says so when a source fails because it holds a dialect that is not this pipeline's."""

import re

import msgspec

from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Log, at_op
from rocdl_build.worker.ops import Op

# The parser's words for an op in custom form, for an attribute or a type, and for an op in generic form.
_UNKNOWN_DIALECT = re.compile(
    r"Dialect `(\w+)' not found|[#!]\"?(\w+)\b.*unregistered dialect|'(\w+)\.[\w.]+' op created with unregistered dialect",
    re.DOTALL,
)


def _about(dialect: str) -> str | None:
    for entry in shipped.mlir_facts()["foreign"]:
        if ops.matching([dialect], entry["dialects"]):
            way_out = "no shipped pipeline reads it, so lower it to MLIR's gpu dialect first"
            if "pipeline" in entry:
                way_out = f"the pipeline '{entry['pipeline']}' reads it (--pipeline, or `pipeline` in a project)"
            return f"'{dialect}' is a foreign dialect, of {entry['owner']}; {way_out}"
    return None


def explain_parse_errors(log: Log) -> None:
    for position, item in enumerate(log.items):
        if found := _UNKNOWN_DIALECT.search(item.message):
            dialect = next(filter(None, found.groups()))
            unknown = f"'{dialect}' is a foreign dialect, or a misspelt one: the pinned MLIR does not have it"
            log.items[position] = msgspec.structs.replace(item, message=_about(dialect) or unknown, notes=())


def explain_leftovers(top: Op, log: Log) -> None:
    """For a stage that has failed. The errors of the steps that met such an op are only its consequences."""
    everything = ops.walk(top)
    mentions = [(op, op.name) for op in everything]
    functions = [op for op in everything if "function_type" in op.attributes]
    mentions += [(op, kind) for op in functions for kind in re.findall(r"![\w.]+", str(op.attributes["function_type"]))]
    about = {name: _about(name.lstrip("!").partition(".")[0]) for name in {name for _, name in mentions}}
    for op, name in mentions:
        if about[name]:
            log.items = [item for item in log.items if item.severity != "error"]
            log.add(at_op(op, "error", f"{name} has no lowering here: {about[name]}"))
            return
