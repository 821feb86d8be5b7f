"""Prints tables."""

import re
import sys
from collections.abc import Sequence

from rich.table import Table

from rocdl_build.cli.output import console, printable

Rows = Sequence[Sequence[object]]
_NARROW = 80


def print_table(headings: Sequence[str], rows: Rows) -> None:
    """Never wraps or cuts a cell, so that a log can be searched."""
    _print(_filled(Table(box=None, pad_edge=False, header_style="bold"), headings, rows), 10_000)


def print_narrow_table(title: str, headings: Sequence[str], rows: Rows) -> None:
    """Folds its title and its first column to fit 80 columns, or a terminal that is wider."""
    table = _filled(Table(box=None, padding=(0, 1, 0, 0), pad_edge=False, header_style="bold"), headings, rows)
    table.columns[0].no_wrap, table.columns[0].overflow = False, "fold"
    width = max(console(sys.stdout).width, _NARROW) if sys.stdout.isatty() else _NARROW
    _print(printable(title), width)
    _print(table, width)


def print_markdown_table(headings: Sequence[str], rows: Rows) -> None:
    for row in (headings, ["---"] * len(headings), *([_as_text(cell) for cell in row] for row in rows)):
        print(f"| {' | '.join(row)} |")


def _as_text(cell: object) -> str:
    """Escapes what Markdown would read as markup."""
    return re.sub(r"[\\`*_\[\]<>|&~$@#]", r"\\\g<0>", printable(str(cell))).replace("\n", " ")


def _filled(table: Table, headings: Sequence[str], rows: Rows) -> Table:
    for column, heading in enumerate(headings):
        is_numeric = all(isinstance(row[column], int) for row in rows)
        table.add_column(heading, justify="right" if is_numeric else "left", no_wrap=True)
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    return table


def _print(content: Table | str, width: int) -> None:
    terminal = console(sys.stdout)
    terminal.width = width
    with terminal.capture() as captured:
        terminal.print(content)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
