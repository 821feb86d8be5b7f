"""Applies the transform schedules that a source holds to the rest of it, and erases them."""

from __future__ import annotations

from collections.abc import Sequence

from rocdl_build.rewrites import _schedule_hazards, _tiling_checks
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import nested_modules, ops, printing, schedules, warning
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal, place_of_op
from rocdl_build.worker.ops import Op
from rocdl_build.worker.steps.transform import ENTRY_POINT, interpret_module

_NAMED = "transform.named_sequence"
# Several schedules can have one name, so each gets this one while it runs.
_RUNNING = "rocdl-build.running"


class EmbeddedSchedule(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("transform.*",)

    def apply(self, top: Op) -> None:
        script = ir.Module.create()
        script.operation.attributes[schedules.MARK] = ir.UnitAttr.get()
        for part in schedules.parts(top):
            ops.adopt(script.operation, part)
        for module in ops.find(top, "builtin.module"):
            if schedules.MARK in module.attributes:
                del module.attributes[schedules.MARK]
        log = warning.current_log()
        with (
            printing.kept("embedded-schedule", log),
            _tiling_checks.checked(top, log),
            _schedule_hazards.watched(script.operation, top),
        ):
            for entry in _entries(script.operation):
                _run(entry, script, top)
        # Only now may a nested module hold device code.
        nested_modules.merge_inner_modules(top, log)


def _entries(script: Op) -> list[Op]:
    """The sequences to run, in file order."""
    members = [op for op in ops.walk(script)[1:] if op.name != "builtin.module" == ops.parent(op).name]
    if entries := [op for op in members if op.name != _NAMED or ops.symbol(op) == ENTRY_POINT]:
        return entries
    used = {name for op in ops.walk(script) for value in ops.attributes(op).values() for name in _symbols_in(value)}
    unused = [op for op in members if ops.has_body(op) and ops.symbol(op) not in used]
    if members and len(unused) != 1:
        raise Refusal((unused or members)[0], f"it is unclear where this schedule starts; name one @{ENTRY_POINT}")
    return unused


def _symbols_in(attribute: ir.Attribute) -> list[str]:
    if isinstance(attribute, ir.ArrayAttr):
        return [name for item in attribute for name in _symbols_in(item)]
    if isinstance(attribute, ir.FlatSymbolRefAttr):
        return [attribute.value]
    return attribute.value if isinstance(attribute, ir.SymbolRefAttr) else []


def _run(entry: Op, script: ir.Module, top: Op) -> None:
    if not ops.regions(entry) or not ops.has_body(entry) or len(ops.body(entry).arguments) != 1:
        raise Refusal(entry, "a schedule must start at a sequence with a body and one argument, the source's module")
    running = _as_running(entry)
    try:
        interpret_module(script, top, _RUNNING, check_handles=True)
        top.verify()
    except ir.MLIRError:
        own_places = {place_of_op(op) for op in ops.walk(script.operation)}
        errors = [item for item in warning.current_log().items if item.severity == "error"]
        if any((item.file, item.line, item.column) in own_places for item in errors):
            raise
        raise Refusal(entry, "this schedule failed, or left invalid IR") from None
    running.erase()


def _as_running(entry: Op) -> Op:
    """A copy beside it, as a named sequence: the interpreter starts at nothing else."""
    if entry.name == _NAMED:
        running: Op = entry.clone(ip=ir.InsertionPoint(entry)).operation
    else:
        handle = ops.body(entry).arguments[0].type
        signature: dict[str, ir.Attribute] = {"function_type": ir.TypeAttr.get(ir.FunctionType.get([handle], []))}
        running = ir.Operation.create(_NAMED, [], [], signature, regions=1, ip=ir.InsertionPoint(entry))
        with ir.InsertionPoint(ops.regions(running)[0].blocks.append(handle)):
            entry.clone()
            ir.Operation.create("transform.yield")
    running.attributes["sym_name"] = ir.StringAttr.get(_RUNNING)
    return running
