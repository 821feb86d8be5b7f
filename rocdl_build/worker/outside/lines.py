"""Finds the line of a program's input that each line of its output comes from. Most programs do not say."""

import difflib
import re
from collections.abc import Callable, Sequence

_OP = re.compile(r'\s*(?:%[^=]*=\s*)?"?([A-Za-z_][\w.]*)')
_RENAMED = re.compile(r"[%^][\w$.#-]+|//.*|\s")
# In a text of more lines, a match cannot start at a common line: that takes quadratic time.
_LONG = 1000

# Each with its number, from 1.
_Lines = Sequence[tuple[int, str]]


def origins(given: str, output: str) -> dict[int, int]:
    """Only lines that start an op count. One whose origin is in doubt is left out."""
    return _matched(_op_lines(given), _op_lines(output), (_without_names, _op_name))


def op_column(line: str) -> int:
    return found.start(1) + 1 if (found := _OP.match(line)) else 1


def _op_lines(text: str) -> _Lines:
    return [(number, line) for number, line in enumerate(text.split("\n"), 1) if _OP.match(line)]


def _without_names(line: str) -> str:
    return _RENAMED.sub("", line)


def _op_name(line: str) -> str:
    return found[1] if (found := _OP.match(line)) else ""


def _matched(old: _Lines, new: _Lines, likenesses: Sequence[Callable[[str], str]]) -> dict[int, int]:
    """Each likeness is tried on what the one before it leaves."""
    if not likenesses:
        return {number: old[0][0] for number, _ in new} if len(old) == 1 else {}
    likeness, *looser = likenesses
    before, after = [likeness(line) for _, line in old], [likeness(line) for _, line in new]
    found: dict[int, int] = {}
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=len(after) > _LONG)
    for verdict, start, end, new_start, new_end in matcher.get_opcodes():
        gone, come = old[start:end], new[new_start:new_end]
        if verdict == "equal":
            found |= {number: origin for (number, _), (origin, _) in zip(come, gone, strict=True)}
        elif verdict == "replace":
            found |= _matched(gone, come, looser)
    return found
