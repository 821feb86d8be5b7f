"""Collects what MLIR, LLVM and rewrites have to say during one job."""

from __future__ import annotations

import os
import re
import time

from rocdl_build.errors import Diagnostic, Severity
from rocdl_build.protocol import LIBRARY, NORMALISED, SOURCE, Place, symbol_place
from rocdl_build.spec import shipped
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op

MOST_PER_JOB = {"error": 20, "warning": 20, "remark": 1000}


class Refusal(Exception):
    """The input cannot be built. Raise it with the op to blame."""

    def __init__(self, op: Op, message: str) -> None:
        self.diagnostic = at_op(op, "error", message)


class Failed(Exception):
    """Ends a job. Its text is the error, unless the log has one already."""


def _file_locations(location: ir.Location) -> list[ir.FileLineColLoc]:
    if isinstance(location, ir.FileLineColLoc):
        return [location]
    if isinstance(location, ir.CallSiteLoc):
        return _file_locations(location.callee) + _file_locations(location.caller)
    if isinstance(location, ir.FusedLoc):
        parts = [part for part in location.locations if isinstance(part, ir.Location)]
        return [found for part in parts for found in _file_locations(part)]
    return _file_locations(location.child_loc) if isinstance(location, ir.NameLoc) else []


def place(location: ir.Location) -> Place:
    found = [(item.filename, item.start_line, item.start_col) for item in _file_locations(location)]
    ours = [item for item in found if item[0] in (SOURCE, NORMALISED) or LIBRARY.fullmatch(item[0])]
    return next(iter(ours or found), ("", 0, 0))


def place_of_op(op: Op) -> Place:
    while not (found := place(op.location))[1] and op.parent is not None:
        op = op.parent
    return found


def at_op(op: Op, severity: Severity, message: str) -> Diagnostic:
    return Diagnostic(severity, message, *place_of_op(op))


def llvm_output() -> str:
    """What LLVM has printed since it was last drained."""
    return os.pread(2, 1 << 20, 0).decode("utf-8", "replace")


def is_llvm_message(line: str) -> bool:
    """Whether `Log.drain_llvm_output` makes an error or a warning of it."""
    failures = "|".join(shipped.mlir_facts()["llvm-output"]["failures"])
    return line.strip().startswith("warning") or re.search(failures, line.strip()) is not None


class Log:
    def __init__(self) -> None:
        self.items: list[Diagnostic] = []
        self.started = time.monotonic()

    @property
    def failed(self) -> bool:
        return any(item.severity == "error" for item in self.items)

    def add(self, item: Diagnostic) -> None:
        # After the first error at a place come only its consequences, such as "failed to legalize".
        same = [old for old in self.items if old.severity == item.severity]
        is_placed_error = item.severity == "error" and item.line
        repeated = is_placed_error and any((old.file, old.line) == (item.file, item.line) for old in same)
        if not repeated and item not in same and len(same) < MOST_PER_JOB[item.severity]:
            self.items.append(item)

    def stop_on_error(self) -> None:
        if self.failed:
            raise Failed

    def handle(self, diagnostic: ir.Diagnostic) -> bool:
        severities: dict[ir.DiagnosticSeverity, Severity] = {
            ir.DiagnosticSeverity.ERROR: "error",
            ir.DiagnosticSeverity.WARNING: "warning",
            ir.DiagnosticSeverity.REMARK: "remark",
        }
        if severity := severities.get(diagnostic.severity):
            notes = [_message(note) for note in diagnostic.notes]
            kept = tuple(note[:400] for note in notes if not note.startswith("see current operation"))
            # A failed conversion appends the whole op in generic form, which the source line shows better.
            message = re.sub(r'(illegal|legalize operation \S+): (%|"\w+\.).*', r"\1", _message(diagnostic), flags=re.S)
            message = _explained(message[:1000], shipped.mlir_facts()["diagnostics"]["causes"])
            self.add(Diagnostic(severity, message, *place(diagnostic.location), notes=kept[:3]))
        return True

    def drain_llvm_output(self) -> None:
        """LLVM reports some errors only on file descriptor 2, and then returns a wrong binary."""
        output = llvm_output()
        if not output:
            return
        os.ftruncate(2, 0)
        facts = shipped.mlir_facts()["llvm-output"]
        failures = "|".join(facts["failures"])
        for line in map(str.strip, output.splitlines()):
            message = re.sub(r"^(error|warning): (<unknown>:0:0: )?", "", line)
            if self.failed and facts["consequence"] in line:
                continue
            if re.search(failures, line) and not line.startswith("warning"):
                # MLIR's own word on it, such as "lld invocation failed", has no place and adds nothing.
                self.items = [item for item in self.items if item.line or item.message.startswith("LLVM: ")]
                self.add(Diagnostic("error", _explained(f"LLVM: {message}", facts["causes"]), symbol_place(line)))
            elif line.startswith("warning"):
                self.add(Diagnostic("warning", f"LLVM: {message}", symbol_place(line)))


def _explained(message: str, causes: dict[str, str]) -> str:
    return "; ".join([message, *(cause for text, cause in causes.items() if text in message)])


def _message(diagnostic: ir.Diagnostic) -> str:
    try:
        return str(diagnostic.message)
    except (UnicodeDecodeError, TypeError, RuntimeError):
        return "unexpected bytes that are not UTF-8"
