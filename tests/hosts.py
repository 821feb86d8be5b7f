"""Pieces of host programs, and a way to build many sources at once."""

import os

CONSTANTS = " ".join(f"%c{number} = arith.constant {number} : index" for number in (0, 1, 2, 4, 64))
# A source must have a kernel, even if its host code launches none.
IDLE_KERNEL = "gpu.module @idle { gpu.func @idle() kernel { gpu.return } }"
LDS = "#gpu.address_space<workgroup>"


def launch(body, threads="%c4", blocks="%c1", head="", tail=""):
    """Its body starts on its second line, with the thread id in %t and the block id in %bx."""
    grid = f"blocks(%bx, %by, %bz) in (%gx = {blocks}, %gy = %c1, %gz = %c1)"
    block = f"threads(%t, %ty, %tz) in (%sx = {threads}, %sy = %c1, %sz = %c1)"
    return f"gpu.launch {head} {grid} {block} {tail} {{\n{body}\ngpu.terminator\n}}"


def function(arguments, body, name="f", results=""):
    """With `results`, the body has its own return."""
    ending = "" if results else "return"
    return f"func.func @{name}({arguments}) {results} {{\n{CONSTANTS}\n{body}\n{ending}\n}}\n"


def errors_of(space, sources, chips=("gfx942",), more=""):
    """Builds them all. For each that fails: the text of the line, and the message."""
    done = space.project(chips, more, **sources).build("-j", "1", status=None)
    assert done.status in (0, 1), done.err
    errors = {}
    for item in done.json["diagnostics"]:
        if item["severity"] == "error":
            name = os.path.basename(item["file"]).removesuffix(".mlir")
            line = sources[name].splitlines()[item["line"] - 1] if item.get("line") else ""
            errors.setdefault(name, (line, item["message"]))
    return errors
