"""Prepares a source's text for MLIR's parser, keeping its line numbers."""

import functools
import re

from rocdl_build import limits
from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import SOURCE
from rocdl_build.spec import shipped

_STRING_OR_COMMENT = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"|//[^\n]*')


def blanked(text: str) -> str:
    """The text with comments and the insides of strings blanked out, at the same length."""

    def blank(match: re.Match[str]) -> str:
        size = len(match[0])
        return '"' + " " * (size - 2) + '"' if match[0][0] == '"' else " " * size

    return _STRING_OR_COMMENT.sub(blank, text)


def _place(text: str, offset: int) -> tuple[str, int, int]:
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
            return Diagnostic("error", message, *_place(text, match.start()))
    return None


def _group(text: str, match: re.Match[str], reference: re.Match[str]) -> str:
    start, end = match.span(int(reference[1]))
    return text[start:end] if start >= 0 else ""


def modernised(text: str) -> tuple[str, list[Diagnostic]]:
    warnings = []
    for rule in shipped.table("data/older-syntax")["rule"]:
        if rule["trigger"] not in text:
            continue
        pieces, done = [], 0
        for match in re.finditer(rule["pattern"], blanked(text)):
            today = re.sub(r"\\(\d)", functools.partial(_group, text, match), rule["today"])
            shown = " ".join(today.split())
            message = f"older MLIR syntax; today it is written `{shown if len(shown) < 200 else shown[-200:]}`"
            warnings.append(Diagnostic("warning", message, *_place(text, match.start())))
            pieces += [text[done : match.start()], today, "\n" * (match[0].count("\n") - today.count("\n"))]
            done = match.end()
        text = "".join([*pieces, text[done:]])
    return text, warnings


def as_container(text: str) -> str:
    """Adds `gpu.container_module`, without which a `gpu.launch_func` does not get past the parser."""
    mark = "gpu.container_module"
    code = blanked(text) if "gpu.launch_func" in text else ""
    if "gpu.launch_func" not in code or mark in code:
        return text
    if opening := re.search(r'(?<![\w.@%#])(?:builtin\.)?module\b(?:\s*@(?:"[^"]*"|[\w$.-]+))?', code):
        end = opening.end()
        if attributes := re.compile(r"\s*attributes\s*\{(?=\s*(\})?)").match(code, end):
            return text[: attributes.end()] + mark + ("" if attributes[1] else ", ") + text[attributes.end() :]
        return f"{text[:end]} attributes {{{mark}}}{text[end:]}"
    # Aliases stay outside of the module that we wrap around the ops.
    first = re.search(r"(?<![\w#!.])(func\.func|gpu\.module|gpu\.binary|llvm\.\w+|memref\.global)\b", code)
    start = first.start() if first else 0
    trailer = re.compile(r"^(#[\w$.-]+\s*=|\{-#)", re.MULTILINE).search(code, code.rfind("gpu.launch_func"))
    end = trailer.start() if trailer else len(text)
    return f"{text[:start]}module attributes {{{mark}}} {{ {text[start:end]}\n}}\n{text[end:]}"
