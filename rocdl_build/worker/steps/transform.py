"""A step that runs a transform-dialect script."""

from __future__ import annotations

from rocdl_build.plan.pass_text import TOP, nested, pass_text
from rocdl_build.protocol import Problem
from rocdl_build.spec import shipped
from rocdl_build.worker import lookouts, ops, warning
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log
from rocdl_build.worker.steps._step import Step

ENTRY_POINT = "__transform_main"
_TAG = "transform.target_tag"
_ROOT = "rocdl-build.root"


class Transform(Step, frozen=True):
    def apply(self, op: ops.Op) -> None:
        interpret(self.action.script, op)

    def check(self, log: Log) -> Problem | None:
        file = self.action.what[0]
        try:
            script = ir.Module.parse(self.action.script)
        except ir.MLIRError:
            first = log.items[0]
            return Problem("transform", f"{file}:{first.line}:{first.column}: {first.message}")
        if ENTRY_POINT not in map(ops.symbol, ops.find(script.operation, "transform.named_sequence")):
            return Problem("transform", f"{file} has no `transform.named_sequence @{ENTRY_POINT}`")
        return None


def interpret(script: str, op: ops.Op) -> None:
    interpret_module(ir.Module.parse(script), op, ENTRY_POINT, check_handles=False)


def interpret_module(script: ir.Module, op: ops.Op, entry_point: str, check_handles: bool) -> None:
    """The interpreter wants script and payload below one root, so the payload moves there for the while."""
    top = ops.enclosing(op, TOP)
    holder = ir.Module.create()
    lookouts.add_for_indices(script.operation.clone(ip=ir.InsertionPoint(holder.body)).operation)
    with ops.lent(top, holder.operation) as payload:
        root = payload if op == top else op
        root.attributes[_TAG] = ir.StringAttr.get(_ROOT)
        interpreter = shipped.mlir_facts()["passes"]["transform-interpreter"]
        options = {
            "debug-payload-root-tag": _ROOT,
            "entry-point": entry_point,
            "disable-expensive-checks": "false" if check_handles else "true",
        }
        ops.run_passes(nested([((), pass_text(interpreter, options))]), holder.operation)
        # The script may have replaced the root, so its tag is searched for.
        members = ops.children(payload)
        functions = [function for module in ops.children(payload, "gpu.module") for function in ops.children(module)]
        for survivor in (payload, *members, *functions):
            if _TAG in survivor.attributes:
                del survivor.attributes[_TAG]
    lookouts.stop_if_seen(warning.current_log())


load = Transform
