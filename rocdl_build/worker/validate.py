"""The job that asks MLIR whether a pipeline's steps exist and can run where they are anchored."""

import os
import re
from typing import Any

import msgspec

from rocdl_build.errors import unknown
from rocdl_build.jobs import Job
from rocdl_build.plan.pass_text import nested, parse_passes
from rocdl_build.plan.stages import Action
from rocdl_build.spec import shipped
from rocdl_build.worker import actions, ops
from rocdl_build.worker.bindings import ir, passmanager
from rocdl_build.worker.diagnostics import Log

_EVERY_ANCHOR = """
gpu.module @device { gpu.func @a() kernel { gpu.return } func.func @b() { return } llvm.func @c() { llvm.return } }
func.func @b() { return }
llvm.func @c() { llvm.return }
"""

# The key of the step to blame, and the cause.
Problem = tuple[str, str]


def run(job: Job, log: Log) -> tuple[dict[str, Any], dict[str, bytes]]:
    for index, action in enumerate(msgspec.convert(job.params["actions"], list[Action])):
        check = {"run": _check_pass, "rewrite": _check_rewrite}.get(action.kind, _check_script)
        problem = check(action, log)
        log.items.clear()
        os.ftruncate(2, 0)
        if problem:
            return {"problem": [index, *problem]}, {}
    return {}, {}


def _refusal(pipeline: str) -> str:
    try:
        passmanager.PassManager.parse(pipeline)
    except ValueError as error:
        return str(error)
    return ""


def _check_pass(action: Action, log: Log) -> Problem | None:
    name = action.what[0]
    if "does not refer to a registered pass" in _refusal(f"any({name})"):
        return "run", unknown("pass", name, shipped.table("data/names")["passes"])
    for key, value in action.options.items():
        if refusal := _refusal(f"any({msgspec.structs.replace(action, options={key: value}).text})"):
            if "no such option" not in refusal:
                return f"with.{key}", f"{name} does not take {key}={value}"
            known = parse_passes(str(passmanager.PassManager.parse(f"any({name})")))[0].options
            return f"with.{key}", f"{name}: {unknown('pass option', key, known)}"
    pipeline = nested([(action.nest, action.text)])
    anchor = action.nest[-1] if action.nest else "builtin.module"
    if refusal := _refusal(pipeline):
        needed = re.search(r"restricted to '([^']+)'", refusal)
        return "on", f"{name} cannot run on {anchor}" + (f", only on {needed[1]}" if needed else f": {refusal}")
    if not _refusal(nested([(("gpu.func",), name)])) and "schedule" in _trial(pipeline, log):
        return "on", f'{name} cannot run on {anchor}; a pass for functions needs on = "gpu.func"'
    return None


def _trial(pipeline: str, log: Log) -> str:
    """A pass that is tied to an interface, not to an op, is refused only when it runs."""
    try:
        ops.run_passes(pipeline, ir.Module.parse(_EVERY_ANCHOR).operation)
    except ir.MLIRError:
        return " ".join(item.message for item in log.items)
    return ""


def _check_rewrite(action: Action, log: Log) -> Problem | None:
    try:
        if ".py" in action.what[0]:
            actions.load_rewrite(action)
    except (Exception, SystemExit) as error:
        return "rewrite", actions.describe_exception(error, action)
    return None


def _check_script(action: Action, log: Log) -> Problem | None:
    for entry in action.what if action.kind == "patterns" else ():
        name = (entry.split() or [""])[0]
        if not ir.Context.current.is_registered_operation(f"transform.apply_patterns.{name}"):
            return "patterns", unknown("pattern set", name, shipped.table("data/names")["patterns"])
        if not re.fullmatch(r'[\w.]+( +[\w"= -]*)?', entry):
            return "patterns", f"'{entry}' is not a pattern set with `name = value` options"
    try:
        script = ir.Module.parse(actions.transform_script(action))
    except ir.MLIRError:
        first = log.items[0]
        place = f"{action.what[0]}:{first.line}:{first.column}: " if action.kind == "transform" else ""
        return action.kind, place + first.message
    if "__transform_main" not in map(ops.symbol, ops.find(script.operation, "transform.named_sequence")):
        return action.kind, f"{action.what[0]} has no `transform.named_sequence @__transform_main`"
    return None
