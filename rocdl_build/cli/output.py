"""Printing: plain lines for a log; colour and source lines for a terminal."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import msgspec

from rocdl_build import limits
from rocdl_build.errors import ConfigError, Diagnostic
from rocdl_build.files import read_text

TEMPLATES = Path(__file__).with_name("templates")
_WIDEST_EXCERPT = 160
_COLOURS = {"error": "bold red", "warning": "bold yellow", "remark": "bold cyan"}


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def console(stream: TextIO) -> Any:
    from rich.console import Console

    colours = {"color_system": None} if os.environ.get("NO_COLOR") else {}
    return Console(file=stream, markup=False, highlight=False, emoji=False, **colours)  # type: ignore[arg-type]


def as_json(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value, enc_hook=str), indent=2).decode()


def print_json(value: Any) -> None:
    print(as_json(value))


def print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for item in diagnostics:
        if not is_terminal(sys.stderr):
            print(printable(str(item)), file=sys.stderr)
            continue
        terminal = console(sys.stderr)
        colour = _COLOURS[item.severity]
        terminal.print(printable(item.headline()), style=colour, soft_wrap=True)
        for line in (*_excerpt(item), *item.details()):
            terminal.print(printable(line), soft_wrap=True)


def printable(text: str) -> str:
    """A source's control characters must not reach the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def _excerpt(item: Diagnostic) -> list[str]:
    try:
        line = read_text(Path(item.file), limits.SOURCE_BYTES).split("\n")[item.line - 1]
    except (ConfigError, IndexError):
        return []
    start = max(item.column - _WIDEST_EXCERPT // 2, 0) if len(line) > _WIDEST_EXCERPT else 0
    caret = " " * (item.column - 1 - start) + "^"
    return [f"{item.line:>5} | {line[start : start + _WIDEST_EXCERPT]}", f"      | {caret}"] if item.line else []


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
