"""One match of a spelling rule, and what can be read from the text around it."""

import functools
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from rocdl_build.mlir_text import split_list


def _nested(opening: str, closing: str, depth: int) -> str:
    """A pattern for brackets with others inside. The `>` of an arrow closes nothing."""
    inner = f"|{_nested(opening, closing, depth - 1)}" if depth else ""
    return rf"\{opening}(?:->|-(?!>)|[^\{opening}\{closing}-]{inner})*\{closing}"


# What a rule's pattern can name in double angle brackets.
_SHORTHANDS = {
    "value": r"%[\w$.#-]+",
    "type": rf"[!#]?[\w$.]+(?![\w$.])(?:{_nested('<', '>', 4)}|(?!<))",
    "braces": _nested("{", "}", 3),
    "parentheses": _nested("(", ")", 3),
}


def expanded(pattern: str) -> str:
    return re.sub(r"<<(\w+)>>", lambda name: f"(?:{_SHORTHANDS[name[1]]})", pattern)


class NotApplicable(Exception):
    """The text stays as it is, for the parser to accept or refuse."""


class Shaped(msgspec.Struct, frozen=True):
    # Empty for a scalar.
    container: str
    sizes: tuple[str, ...]
    element: str

    def text(self, container: str, sizes: tuple[str, ...]) -> str:
        return f"{container}<{'x'.join([*sizes, self.element])}>"


class Source(msgspec.Struct, frozen=True, dict=True):
    text: str
    # The same, blanked.
    code: str

    @functools.cached_property
    def _aliases(self) -> dict[str, str]:
        return dict(re.findall(expanded(r"(?m)^\s*([!#][\w$.-]+)\s*=\s*(<<type>>)"), self.code))

    def resolved(self, name: str) -> str:
        """What an alias stands for, or else the name itself."""
        for _ in self._aliases:
            if name not in self._aliases:
                break
            name = self._aliases[name]
        return " ".join(name.split())

    def shaped(self, kind: str) -> Shaped:
        kind = self.resolved(kind)
        found = re.match(expanded(r"(memref|tensor|vector)<\s*((?:(?:\[?\d+\]?|[?*])\s*x\s*)*)(<<type>>)"), kind)
        if not found:
            return Shaped("", (), kind)
        return Shaped(found[1], tuple(re.findall(r"[^x\s]+", found[2])), self.resolved(found[3]))


class Found(msgspec.Struct, frozen=True):
    source: Source
    match: re.Match[str]
    rule: Mapping[str, Any]

    def code(self, group: int | str) -> str:
        """A group on one line, without comments or the insides of strings."""
        return " ".join((self.match[group] or "").split())

    def text(self, group: int | str) -> str:
        """A group as the source has it."""
        start, end = self.match.span(group)
        return self.source.text[start:end] if start >= 0 else ""

    def filled(self, template: str, **worked_out: str) -> str:
        """Replaces `\\1` with that group, and `$name` with what has been worked out."""
        return re.sub(r"\\(\d)|\$(\w+)", lambda use: self.text(int(use[1])) if use[1] else worked_out[use[2]], template)

    def attributes(self, group: int | str) -> dict[str, str]:
        """The entries of a dictionary in braces. A unit attribute has an empty value."""
        start, end = self.match.span(group)
        if start < 0:
            return {}
        # Strings are put back, and comments are not.
        offset = start + 1
        inside = re.sub(
            r'"[^"]*"',
            lambda string: self.source.text[offset + string.start() : offset + string.end()],
            self.source.code[offset : end - 1],
        )
        entries = (entry.partition("=") for entry in split_list(inside.replace("\n", " ")))
        return {name.strip(): value.strip() for name, _, value in entries}


def dictionary(attributes: Mapping[str, str]) -> str:
    entries = [f"{name} = {value}" if value else name for name, value in attributes.items()]
    return f"{{{', '.join(entries)}}}" if entries else ""


def untyped(value: str) -> str:
    return re.sub(r"\s*:\s*\w+$", "", value)
