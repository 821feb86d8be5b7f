"""Typed pipeline options."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from rocdl_build.spec.formats import OptionTable, Scalar, Value, listed
from rocdl_build.spec.origin import Origin, kebab

_TYPES: dict[str, Any] = {"bool": bool, "int": int, "float": float, "string": str}


class Setting(NamedTuple):
    """A value that a user gave, not yet typed."""

    value: Scalar
    origin: Origin


class Parameter(NamedTuple):
    # As the user spelt it.
    name: str
    value: Value
    origin: Origin


def as_text(value: Scalar) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def text_of(value: Any) -> str:
    return ",".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def split_flags(text: str) -> list[tuple[str, str]]:
    """Each NAME or NAME=VALUE. Spaces or commas part them, and a value can be a list of numbers."""
    words = re.split(r"\s+|,(?!\d)", text)
    return [(name, value) for name, _, value in (word.partition("=") for word in words if word)]


class Option(msgspec.Struct, frozen=True):
    name: str
    type: str
    default: Scalar
    choices: tuple[Scalar, ...] = ()
    aliases: tuple[str, ...] = ()
    help: str = ""
    # If it is a list of flags: each name, with a pattern for its value.
    flags: Mapping[str, str] = {}

    def convert(self, value: Scalar, origin: Origin) -> Scalar:
        """Accepts `600` for "600" and "true" for `true`, since the command line has only text."""
        try:
            converted: Scalar = msgspec.convert(as_text(value), _TYPES[self.type], strict=False)
        except msgspec.ValidationError:
            raise origin.error(f"{self.name} is of type {self.type}, got {value!r}") from None
        if self.choices and converted not in self.choices:
            raise origin.error(f"{self.name} is one of {', '.join(map(as_text, self.choices))}; got {value!r}")
        if self.flags:
            self._check_flags(as_text(converted), origin)
        return converted

    def _check_flags(self, text: str, origin: Origin) -> None:
        given = split_flags(text)
        for name, value in given:
            if name not in self.flags:
                raise origin.error(f"{self.name} cannot take '{name}'; it takes {', '.join(self.flags)}")
            if not re.fullmatch(pattern := self.flags[name], value):
                wanted = f"a value that matches {pattern}" if pattern else "no value"
                raise origin.error(f"in {self.name}, {name} takes {wanted}; got {value!r}")
            if dict(given)[name] != value:
                raise origin.error(f"in {self.name}, {name} has two values")


# Every pipeline has it, whatever it extends.
DEVICE_ONLY = Option("device-only", "bool", False, help="End with the back end, and leave the host code unlowered.")


def declare_option(name: str, table: OptionTable, origin: Origin) -> Option:
    if table.default is None:
        raise origin.error("an option needs a default")
    inferred = next(key for key, python in _TYPES.items() if type(table.default) is python)
    kind = table.type or inferred
    bare = Option(name, kind, table.default)
    choices = tuple(bare.convert(choice, origin / "choices") for choice in table.choices or ())
    aliases = tuple(map(kebab, listed(table.aliases)))
    for flag, pattern in (table.flags or {}).items():
        try:
            re.compile(pattern)
        except re.error as error:
            raise (origin / "flags" / flag).error(f"not a regular expression: {error}") from None
    option = Option(name, kind, table.default, choices, aliases, table.help or "", table.flags or {})
    if "${" not in str(table.default):
        option.convert(table.default, origin / "default")
    return option
