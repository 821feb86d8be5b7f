"""Prepares a source's text for MLIR's parser, keeping its line numbers."""

import re

from rocdl_build import limits
from rocdl_build.errors import Diagnostic
from rocdl_build.mlir_text import MODULE, SYMBOL, blanked, outer_braces
from rocdl_build.protocol import SOURCE, Place

_CONTAINER = "gpu.container_module"
_LAUNCH = re.compile(r"\bgpu\.launch_func\b")
_MODULE_HEAD = re.compile(rf"({MODULE}(?:\s*{SYMBOL})?)(\s*attributes)?\s*(?=\{{)")


def place_at(text: str, offset: int) -> Place:
    return SOURCE, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)


def nesting_error(text: str) -> Diagnostic | None:
    """MLIR's parser recurses without a bound, so deep nesting would overflow its stack."""
    opened: list[str] = []
    for match in re.finditer(r"[\[\](){}<]|(?<!-)>", blanked(text)):
        if match[0] in "[({<":
            opened.append(match[0])
        elif match[0] != ">":
            # A `<` that is still open here was a comparison.
            while opened and opened.pop() == "<":
                pass
        elif opened[-1:] == ["<"]:
            opened.pop()
        if len(opened) > limits.SOURCE_NESTING:
            message = f"brackets are nested over the limit of {limits.SOURCE_NESTING} levels"
            return Diagnostic("error", message, *place_at(text, match.start()))
    return None


def as_container(text: str) -> str:
    """Adds `gpu.container_module`, without which a `gpu.launch_func` does not get past the parser."""
    if "gpu.launch_func" not in text:
        return text
    code = blanked(text)
    launches = {found.start() for found in _LAUNCH.finditer(code)}
    edits = []
    # Inner modules first, since a launch looks only at the nearest.
    for head in reversed(list(_MODULE_HEAD.finditer(code))):
        braces = outer_braces(code, head.end())
        attributes = code[slice(*next(braces))] if head[2] else ""
        start, end = next(braces, (0, 0))
        inside = {offset for offset in launches if start < offset < end}
        launches -= inside
        if inside and not attributes:
            edits.append((head.end(1), f" attributes {{{_CONTAINER}}}"))
        elif inside and _CONTAINER not in attributes:
            edits.append((head.end() + 1, _CONTAINER + (", " if attributes.strip("{} \t\n") else "")))
    if launches and '"builtin.module"' not in code:
        edits += _wrapping(code, max(launches))
    for offset, addition in sorted(edits, reverse=True):
        text = text[:offset] + addition + text[offset:]
    return text


def _wrapping(code: str, last_launch: int) -> list[tuple[int, str]]:
    """The insertions that put a module around the ops. Aliases stay outside of it."""
    symbols = r"func\.func|gpu\.module|gpu\.binary|llvm\.\w+|memref\.global"
    first = re.search(rf'"?(?<![\w#!.])(?:{symbols})\b|{MODULE}', code)
    trailer = re.compile(r"^(#[\w$.-]+\s*=|\{-#)", re.MULTILINE).search(code, last_launch)
    start, end = first.start() if first else 0, trailer.start() if trailer else len(code)
    return [(start, f"module attributes {{{_CONTAINER}}} {{ "), (end, "\n}\n")]
