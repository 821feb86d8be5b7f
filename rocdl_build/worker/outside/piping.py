"""Runs a command step's program, and parses what it prints."""

import shlex
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from rocdl_build.errors import Diagnostic
from rocdl_build.plan.action import Action
from rocdl_build.programs import as_notes, run_program
from rocdl_build.protocol import Place, Surroundings
from rocdl_build.spec.parts import BYTECODE_MAGIC
from rocdl_build.worker import ops, source_text, spellings
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Failed, Log, place
from rocdl_build.worker.outside import lines
from rocdl_build.worker.outside.messages import STANDARD_INPUT, read_messages
from rocdl_build.worker.printing import printed

_OUTPUT = "<output>"

# Takes a line of the program's input, and a column or 0.
Locate = Callable[[int, int], "ir.Location | None"]


def pipe(action: Action, surroundings: Surroundings, given: bytes, locate: Locate, log: Log) -> ir.Module:
    """Raises Failed."""

    def place_of(line: int, column: int) -> Place:
        location = locate(line, column)
        return ("", 0, 0) if location is None else place(location)

    output = _run(action, surroundings, given, place_of, log)
    origins = lines.origins(given.decode("utf-8", "replace"), output)
    module = _parse(action, output, lambda line: place_of(origins.get(line, 0), 0), log)
    has_debug_info = ops.DEBUG_INFO in ops.text(module.operation, locations=True)
    for op in ops.walk(module.operation):
        file, line, column = place(op.location)
        if file == _OUTPUT:
            line, column = origins.get(line, 0), 0
        elif has_debug_info or (file and file not in STANDARD_INPUT):
            continue
        around = ir.Location.unknown() if op.parent is None else op.parent.location
        _relocate(op, locate(line, column) or around)
    return module


def _run(
    action: Action, surroundings: Surroundings, given: bytes, place_of: Callable[[int, int], Place], log: Log
) -> str:
    program, folder, spent = Path(surroundings.program), Path(surroundings.folder), time.monotonic() - log.started
    done = run_program(program, action.what[1:], folder, surroundings.timeout, given, spent)
    items, rest = read_messages(done.error_output, place_of)
    failure = done.failure
    has_error = any(item.severity == "error" for item in items)
    if has_error and not failure:
        failure = "reported an error, though its exit status is 0"
    elif not (failure or done.output.strip()):
        failure = "printed no IR; it must read standard input and write standard output"
    elif done.output.startswith(BYTECODE_MAGIC):
        failure = "printed bytecode, which differs between versions of MLIR; have it print text"
    ending = (f"step '{action.name}': {action.what[0]} {failure}", *as_notes(rest))
    for item in items:
        log.add(msgspec.structs.replace(item, notes=(*item.notes, *ending)) if item.severity == "error" else item)
    if failure and not has_error:
        log.add(Diagnostic("error", ending[0], notes=(*ending[1:], f"the command: {shlex.join(action.what)}")))
    elif rest.strip() and not failure:
        log.add(printed(action.name, rest))
    log.stop_on_error()
    return done.output.decode("utf-8", "replace")


def _parse(action: Action, output: str, place_of: Callable[[int], Place], log: Log) -> ir.Module:
    earlier = list(log.items)
    if not (problem := source_text.nesting_error(output)):
        # The program's MLIR may be older than ours. This keeps the line numbers.
        Path(_OUTPUT).write_text(source_text.as_container(spellings.modernised(output)[0]))
        try:
            return ir.Module.parseFile(_OUTPUT)
        except ir.MLIRError:
            problem = next(item for item in log.items if item.severity == "error")
    message = f"step '{action.name}': the pinned MLIR cannot read what {action.what[0]} printed: {problem.message}"
    if problem.file == _OUTPUT and 0 < problem.line <= len(quoted := output.split("\n")):
        note = f"line {problem.line} of that is: {quoted[problem.line - 1].strip()[:200]}"
        log.items = [*earlier, Diagnostic("error", message, *place_of(problem.line), notes=(note,))]
    else:
        log.items = [*earlier, Diagnostic("error", message)]
    raise Failed


def _relocate(op: ops.Op, location: ir.Location) -> None:
    op.location = location
    for region in ops.regions(op):
        for block in region.blocks:
            for argument in block.arguments:
                argument.set_location(location)
