"""A step that applies pattern sets of the transform dialect, together."""

import re

from rocdl_build.errors import unknown
from rocdl_build.protocol import Problem
from rocdl_build.spec import shipped
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log
from rocdl_build.worker.ops import Op, is_registered
from rocdl_build.worker.steps._step import Step
from rocdl_build.worker.steps.transform import ENTRY_POINT, interpret


class Patterns(Step, frozen=True):
    is_local = True

    def apply(self, op: Op) -> None:
        interpret(self._script(), op)

    def check(self, log: Log) -> Problem | None:
        for entry in self.action.what:
            name = entry.partition(" ")[0]
            if not is_registered(f"transform.apply_patterns.{name}"):
                return Problem("patterns", unknown("pattern set", name, shipped.table("data/names")["patterns"]))
            if not re.fullmatch(r'[\w.]+( +[\w"= -]*)?', entry):
                return Problem("patterns", f"'{entry}' is not a pattern set with `name = value` options")
        try:
            ir.Module.parse(self._script())
        except ir.MLIRError:
            return Problem("patterns", log.items[0].message)
        return None

    def _script(self) -> str:
        sets = "\n".join(f"transform.apply_patterns.{name}" for name in self.action.what)
        return f"""module attributes {{transform.with_named_sequence}} {{
          transform.named_sequence @{ENTRY_POINT}(%root: !transform.any_op {{transform.readonly}}) {{
            transform.apply_patterns to %root {{ {sets} }} : !transform.any_op
            transform.yield
          }}
        }}"""


load = Patterns
