"""Reads a program's error output as diagnostics, where it has the form that MLIR's tools use."""

import re
from collections.abc import Callable
from typing import cast

import msgspec

from rocdl_build.errors import Diagnostic, Severity
from rocdl_build.protocol import NORMALISED, SOURCE, Place

# What programs call their standard input.
STANDARD_INPUT = ("<stdin>", "-", "/dev/stdin", "stdin")
_MESSAGE = re.compile(r"(?:(\S[^:]*):(\d{1,9}):(?:(\d{1,9}):)? )?(error|warning|remark|note): (.*)")
_CARET = re.compile(r"\s*~*\^~*\s*")
_WHOLE_OP = "see current operation"


def read_messages(text: str, place_of: Callable[[int, int], Place]) -> tuple[list[Diagnostic], str]:
    """The diagnostics, and the rest of the text. `place_of` takes a line and a column of the program's input."""
    items: list[Diagnostic] = []
    rest = []
    for line in _without_quotations(text.splitlines()):
        found = _MESSAGE.fullmatch(line)
        if found is None or (found[4] == "note" and not items):
            rest.append(line)
            continue
        file, number, column, severity, message = found.groups()
        place: Place = ("", 0, 0)
        if file in STANDARD_INPUT:
            place = place_of(int(number), int(column or 0))
        elif file in (SOURCE, NORMALISED):
            place = (file, int(number), int(column or 0))
        elif file and int(number):
            # A file of the program's own. A cached message cannot hold its path from where the build runs.
            message = f"{file}:{number}: {message}"
        if severity == "note":
            items[-1] = msgspec.structs.replace(items[-1], notes=(*items[-1].notes, message[:400])[:8])
        else:
            items.append(Diagnostic(cast(Severity, severity), message[:1000], *place))
    return items, "\n".join(rest)


def _without_quotations(lines: list[str]) -> list[str]:
    """Drops whole ops, and makes a note of the line that an error quotes, since it can differ from the source's."""
    kept: list[str] = []
    is_in_op = False
    for line in lines:
        if found := _MESSAGE.fullmatch(line):
            is_in_op = found[5].startswith(_WHOLE_OP)
        if is_in_op and (found or line.startswith((" ", '"', "%", "^", "}"))):
            continue
        is_in_op = False
        if _CARET.fullmatch(line) and len(kept) > 1 and (message := _MESSAGE.fullmatch(kept[-2])):
            quoted = kept.pop().strip()
            if message[4] == "error":
                kept.append(f"note: it was given: {quoted}")
        else:
            kept.append(line)
    return kept
