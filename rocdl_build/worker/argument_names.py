"""The names that a source gives its kernels' arguments.

MLIR's parser drops a value's name and keeps its location, so the name is read from the text there. Later stages know
a value only by its `origin`, a place in the normalised text. So a rename changes no stage's input.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from rocdl_build.rewrites._launch import ARGUMENTS, Launch, host_code, launches
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import place
from rocdl_build.worker.ops import Op, Value

# MLIR's own rule, less the names that are only numbers.
_NAME = r"[A-Za-z$._-][\w$.-]*"
_ARGUMENT = re.compile(rf"%({_NAME})".encode())
_RESULTS = re.compile(rb"(%[\w$.-]+\s*,\s*)*%[\w$.-]+\s*=\s*$")
_FUNCTIONS = ("gpu.func", "func.func", "llvm.func")


def names_by_origin(source: Op, normalised: Op, texts: Mapping[str, bytes]) -> dict[str, str]:
    """`texts` has what was parsed, by the name that locations give it."""
    lines = {file: text.split(b"\n") for file, text in texts.items()}
    found: dict[str, set[str]] = {}
    for value, copy in zip(_passable(source), _passable(normalised), strict=False):
        found.setdefault(_origin(copy), set()).add(_name(value, lines))
    return {origin: name for origin, (name, *others) in found.items() if origin and name and not others}


def argument_origins(top: Op, kernels: Mapping[tuple[str, str], Op]) -> dict[str, dict[str, tuple[str, ...]]]:
    """By gpu module and kernel. An outlined kernel has those of the values that it is launched with."""
    # Outlining gives a function and all of its arguments the launch's location.
    outlined = {key for key, op in kernels.items() if any(each.location == op.location for each in _arguments(op))}
    launched: dict[tuple[str, str], list[Launch]] = {}
    for launch in launches(top) if outlined else ():
        launched.setdefault(launch.names, []).append(launch)
    origins: dict[str, dict[str, tuple[str, ...]]] = {}
    for key, kernel in kernels.items():
        is_launched_once = key in outlined and len(launched.get(key, ())) == 1
        values = launched[key][0].operands(ARGUMENTS) if is_launched_once else _arguments(kernel)
        origins.setdefault(key[0], {})[key[1]] = tuple(map(_origin, values))
    return origins


def _passable(top: Op) -> Iterator[Value]:
    """The values that are a kernel's arguments, or that outlining can make one of."""
    for module in ops.children(top, "gpu.module"):
        for kernel in filter(ops.is_kernel, ops.children(module)):
            yield from _arguments(kernel)
    for function in host_code(top):
        if function.name in _FUNCTIONS:
            yield from _arguments(function)
            if ops.holds_launch(function):
                yield from _values_outside_launches(function)


def _values_outside_launches(holder: Op) -> Iterator[Value]:
    for op in ops.children(holder):
        yield from op.results
        if op.name != "gpu.launch" and ops.regions(op):
            yield from (value for region in ops.regions(op) for block in region.blocks for value in block.arguments)
            yield from _values_outside_launches(op)


def _arguments(function: Op) -> list[Value]:
    with_attributions: list[Value] = list(ops.body(function).arguments) if ops.has_body(function) else []
    return with_attributions[: len(ops.argument_types(function))]


def _origin(value: Value) -> str:
    """It has the op's name, since passes give an op's location to others that compute something else."""
    file, line, column = place(value.location)
    owner = "" if isinstance(value.owner, ir.Block) else f"{value.owner.operation.name}#{_number(value)}"
    return f"{file}:{line}:{column}:{owner}" if line else ""


def _number(result: Value) -> int:
    return int(ir.OpResult(result).result_number)


def _name(value: Value, lines: Mapping[str, Sequence[bytes]]) -> str:
    location = value.location
    if isinstance(location, ir.NameLoc):
        return location.name_str if re.fullmatch(_NAME, location.name_str, re.ASCII) else ""
    file, number, column = place(location)
    if not 0 < number <= len(lines.get(file, ())):
        return ""
    line, offset = lines[file][number - 1], max(column - 1, 0)
    if not isinstance(value.owner, ir.Block):
        # The op may stand on the line after its results.
        above = lines[file][number - 2].partition(b"//")[0] if number > 1 else b""
        results = _RESULTS.search(above + b" " + line[:offset])
        names = results[0].split(b",") if results else []
        line, offset = names[_number(value)].strip() if len(names) == len(value.owner.results) else b"", 0
    found = _ARGUMENT.match(line, offset)
    return found[1].decode() if found else ""
