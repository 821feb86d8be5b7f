"""What can be seen in MLIR's text without parsing it."""

import re
from collections.abc import Iterator

_STRING_OR_COMMENT = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"|//[^\n]*')
_GENERIC_OP = re.compile(r'"\w+\.[\w.]+"\(')
SYMBOL = r'@(?:"[^"]*"|[\w$.-]+)'
MODULE = r"(?<![\w.@%#!$-])(?:builtin\.)?module\b(?![.(])"


def blanked(text: str) -> str:
    """Comments and the insides of strings become spaces, so offsets are kept. Generic ops keep their names."""

    def blank(match: re.Match[str]) -> str:
        size = len(match[0])
        if _GENERIC_OP.match(text, match.start()):
            return match[0]
        return '"' + " " * (size - 2) + '"' if match[0][0] == '"' else " " * size

    return _STRING_OR_COMMENT.sub(blank, text)


def outer_braces(code: str, start: int = 0) -> Iterator[tuple[int, int]]:
    """The span of each outermost pair of braces, in blanked text. One that is never closed runs to the end."""
    depth = opened = 0
    for brace in re.compile(r"[{}]").finditer(code, start):
        if brace[0] == "{":
            opened = opened if depth else brace.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                yield opened, brace.end()
    if depth:
        yield opened, len(code)


def top_level(code: str) -> str:
    """Blanked text, with the insides of its braces blanked too."""
    pieces, done = [], 0
    for start, end in outer_braces(code):
        pieces += [code[done:start], "{" + " " * (end - start - 2) + "}"]
        done = end
    return "".join([*pieces, code[done:]])


def split_list(text: str) -> list[str]:
    """At the commas that no bracket holds."""
    items, depth, start = [], 0, 0
    for mark in re.finditer(r"->|[,<>(){}\[\]]", text):
        if mark[0] in "<({[":
            depth += 1
        elif mark[0] in ">)}]":
            depth -= 1
        elif mark[0] == "," and not depth:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [item for item in (*items, text[start:].strip()) if item]
