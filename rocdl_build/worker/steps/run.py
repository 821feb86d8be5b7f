"""A step that runs an MLIR pass."""

import re

import msgspec

from rocdl_build.errors import unknown
from rocdl_build.plan.pass_text import TOP, nested, parse_passes
from rocdl_build.protocol import Problem
from rocdl_build.spec import shipped
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir, passmanager
from rocdl_build.worker.diagnostics import Log
from rocdl_build.worker.steps._step import Step

_EVERY_ANCHOR = """
gpu.module @device { gpu.func @a() kernel { gpu.return } func.func @b() { return } llvm.func @c() { llvm.return } }
func.func @b() { return }
llvm.func @c() { llvm.return }
"""


class Pass(Step, frozen=True):
    is_local = True

    def apply(self, op: ops.Op) -> None:
        ops.run_passes(f"{op.name}({self.action.text})", op)

    def check(self, log: Log) -> Problem | None:
        name = self.action.what[0]
        if "does not refer to a registered pass" in _refusal(f"any({name})"):
            return Problem("run", unknown("pass", name, shipped.table("data/names")["passes"]))
        return self._check_options(name) or self._check_anchor(name, log)

    def _check_options(self, name: str) -> Problem | None:
        for key, value in self.action.options.items():
            refusal = _refusal(f"any({msgspec.structs.replace(self.action, options={key: value}).text})")
            if "no such option" in refusal:
                known = parse_passes(str(passmanager.PassManager.parse(f"any({name})")))[0].options
                return Problem(f"with.{key}", f"{name}: {unknown('pass option', key, known)}")
            if refusal:
                return Problem(f"with.{key}", f"{name} does not take {key}={value}")
        return None

    def _check_anchor(self, name: str, log: Log) -> Problem | None:
        pipeline = nested([(self.action.nest, self.action.text)])
        cannot_run = f"{name} cannot run on {(TOP, *self.action.nest)[-1]}"
        if refusal := _refusal(pipeline):
            needed = re.search(r"restricted to '([^']+)'", refusal)
            return Problem("on", f"{cannot_run}, only on {needed[1]}" if needed else f"{cannot_run}: {refusal}")
        if not _refusal(nested([(("gpu.func",), name)])) and "schedule" in _trial(pipeline, log):
            return Problem("on", f'{cannot_run}; a pass for functions needs on = "gpu.func"')
        return None


def _refusal(pipeline: str) -> str:
    try:
        passmanager.PassManager.parse(pipeline)
    except ValueError as error:
        return str(error)
    return ""


def _trial(pipeline: str, log: Log) -> str:
    """A pass that is tied to an interface, not to an op, is refused only when it runs."""
    try:
        ops.run_passes(pipeline, ir.Module.parse(_EVERY_ANCHOR).operation)
    except ir.MLIRError:
        return " ".join(item.message for item in log.items)
    return ""


load = Pass
