"""What goes wrong, as values that name the file, the place and the cause."""

import os
import traceback
from collections.abc import Iterable
from typing import Any, Literal

import msgspec

Severity = Literal["error", "warning", "remark"]
TRACEBACK_VARIABLE = "ROCDL_BUILD_TRACEBACK"


class Diagnostic(msgspec.Struct, frozen=True, omit_defaults=True):
    """One message about one place. `line` and `column` count from 1; 0 means unknown."""

    severity: Severity
    message: str
    file: str = ""
    line: int = 0
    column: int = 0
    notes: tuple[str, ...] = ()
    stage: str = ""
    targets: tuple[str, ...] = ()
    # What a step printed, to be shown as it is.
    output: str = ""
    # Of a kernel whose text depends on them.
    variants: tuple[str, ...] = ()

    def headline(self) -> str:
        place = "".join(f":{number}" for number in (self.line, self.column) if number)
        prefix = f"{self.file}{place}" if self.file else "rocdl-build"
        context = [", ".join(self.variants), ", ".join(self.targets), f"stage {self.stage}" if self.stage else ""]
        suffix = f" [{'; '.join(filter(None, context))}]" if any(context) else ""
        return f"{prefix}: {self.severity}: {self.message}{suffix}"

    def details(self) -> list[str]:
        return [*self.output.splitlines(), *(f"  note: {note}" for note in self.notes)]

    def __str__(self) -> str:
        return "\n".join([self.headline(), *self.details()])


class ConfigError(Exception):
    """Wrong usage or configuration. Nothing has been compiled."""

    def __init__(self, message: str, file: str = "", line: int = 0, column: int = 0) -> None:
        self.diagnostic = Diagnostic("error", message, file, line, column)
        super().__init__(str(self.diagnostic))

    def __reduce__(self) -> tuple[Any, ...]:
        item = self.diagnostic
        return type(self), (item.message, item.file, item.line, item.column)


class BuildError(Exception):
    """A kernel failed to build."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__("\n".join(map(str, self.diagnostics)))

    def __reduce__(self) -> tuple[Any, ...]:
        return BuildError, (self.diagnostics,)


class ArgumentError(ConfigError, TypeError, ValueError):
    """A call does not fit the function. Nothing has been run."""


class KernelFault(Exception):
    """A kernel, or the host code around it, did something wrong while it ran."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic


class Bug(msgspec.Struct, frozen=True):
    """An exception that rocdl-build's own code did not expect."""

    summary: str
    trace: str

    @classmethod
    def of(cls, error: BaseException) -> "Bug":
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)).rstrip())

    def diagnostic(self) -> Diagnostic:
        """Names no file, since no input is to blame."""
        switch = f"--traceback or {TRACEBACK_VARIABLE}=1 shows where"
        notes = ("this is a bug in rocdl-build, not in your files; please report it", switch)
        if is_switched_on(TRACEBACK_VARIABLE):
            notes = (notes[0], self.trace)
        return Diagnostic("error", f"internal error: {self.summary}", notes=notes)


def is_switched_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false", "no")


def merge_across_targets(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Fold messages that differ only in their target or variant into one, in source order."""
    groups: dict[tuple[str, int, int, str, str, str], list[Diagnostic]] = {}
    for item in diagnostics:
        same = (item.file, item.line, item.column, item.severity, item.message, item.output)
        groups.setdefault(same, []).append(item)
    merged = []
    for group in (part for whole in groups.values() for part in _by_targets(whole)):
        first = min(group, key=lambda item: item.targets)
        targets = sorted({name for item in group for name in item.targets}, key=lambda name: (len(name), name))
        variants = sorted({name for item in group for name in item.variants})
        merged.append(msgspec.structs.replace(first, targets=tuple(targets), variants=tuple(variants)))
    return sorted(merged, key=_order)


def _by_targets(group: list[Diagnostic]) -> list[list[Diagnostic]]:
    """Variants share a message only if they have it on the same targets."""
    targets: dict[tuple[str, ...], set[str]] = {}
    for item in group:
        targets.setdefault(item.variants, set()).update(item.targets)
    parts: dict[frozenset[str], list[Diagnostic]] = {}
    for item in sorted(group, key=lambda item: item.variants):
        parts.setdefault(frozenset(targets[item.variants]), []).append(item)
    return list(parts.values())


def _order(item: Diagnostic) -> tuple[str, int, int, str, str]:
    """What the steps of one stage printed stays in the order in which they ran."""
    return item.file, item.line, item.column, item.severity, item.stage if item.output else item.message


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The message for a misspelt name, with the nearest match."""
    import difflib

    names = sorted(set(known) - {name})
    if nearest := difflib.get_close_matches(name.lower(), names, n=1):
        return f"unknown {kind} '{name}'; did you mean '{nearest[0]}'?"
    choices = f"; known: {', '.join(names)}" if 0 < len(names) <= 16 else ""
    return f"unknown {kind} '{name}'{choices}"
