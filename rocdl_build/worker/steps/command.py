"""A step that pipes the IR through a program."""

import bisect

from rocdl_build.protocol import Problem
from rocdl_build.worker import ops, warning
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Log, place
from rocdl_build.worker.outside.piping import Locate, pipe
from rocdl_build.worker.steps._step import Step


class Command(Step, frozen=True):
    def apply(self, op: ops.Op) -> None:
        op.verify()
        # Debug information lives in locations. Otherwise they would only be in the way of a simple script.
        has_debug_info = ops.DEBUG_INFO in (with_locations := ops.text(op, locations=True))
        given = with_locations if has_debug_info else ops.text(op)
        # Put back by a guess, debug information could describe another function.
        locate = (lambda line, column: None) if has_debug_info else _locator(op, given)
        result = pipe(self.action, self.surroundings, given, locate, warning.current_log())
        ops.replace_contents(op, result.operation)
        if has_debug_info and ops.DEBUG_INFO not in ops.text(op, locations=True):
            advice = "an opt tool keeps it with --mlir-print-debuginfo"
            warning.warn(op, f"step '{self.action.name}' drops the debug information; {advice}")

    def check(self, log: Log) -> Problem | None:
        """Only running the program could tell."""
        return None


def _locator(top: ops.Op, text: bytes) -> Locate:
    """For a line of `text`, the location of the op that is printed there."""
    copy = ir.Module.parse(text)
    by_line: dict[int, ir.Location] = {}
    for original, printed in zip(ops.walk(top), ops.walk(copy.operation), strict=False):
        by_line.setdefault(place(printed.location)[1], original.location)
    starts = sorted(by_line)

    def locate(line: int, column: int) -> ir.Location | None:
        position = bisect.bisect_right(starts, line)
        return by_line[starts[position - 1]] if position else None

    return locate


load = Command
