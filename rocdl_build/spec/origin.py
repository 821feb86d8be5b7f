"""Where a value came from, so that an error can name the file, the line and the key."""

import re
from pathlib import Path

import msgspec

from rocdl_build.errors import ConfigError, Diagnostic
from rocdl_build.files import shown

_KEY_PART = r"""(?:[\w-]+|"[^"]*"|'[^']*')"""
_KEY_LINE = rf"\s*(\[*)\s*({_KEY_PART}(?:\s*\.\s*{_KEY_PART})*)\s*[\]=]"


def kebab(name: str) -> str:
    return name.replace("_", "-")


class Origin(msgspec.Struct, frozen=True):
    """A key of a TOML file or, without a file, a command-line flag."""

    file: Path | None
    key: tuple[str, ...] = ()
    text: str = ""

    def __truediv__(self, part: str) -> "Origin":
        return Origin(self.file, (*self.key, part), self.text) if self.file else self

    @property
    def folder(self) -> Path:
        """Where the paths that it names start from."""
        return self.file.parent if self.file else Path.cwd()

    def error(self, message: str) -> ConfigError:
        if self.file is None:
            return ConfigError(": ".join([*self.key, message]))
        dotted = ".".join(part if re.fullmatch(r"[\w-]+", part) else f'"{part}"' for part in self.key)
        return ConfigError(f"{dotted}: {message}" if dotted else message, shown(self.file), *self._place())

    def warning(self, message: str) -> Diagnostic:
        return msgspec.structs.replace(self.error(message).diagnostic, severity="warning")

    def _place(self) -> tuple[int, int]:
        """tomli keeps no positions, so find the line that spells the most of the key."""
        wanted = [kebab(part) for part in self.key]
        best, place = 0, (0, 0)
        table: list[str] = []
        for number, line in enumerate(self.text.split("\n"), 1):
            if not (match := re.match(_KEY_LINE, line)):
                continue
            parts = [kebab(part.strip("\"'")) for part in re.findall(_KEY_PART, match[2])]
            if match[1]:
                table, parts = parts, []
            found = (table + parts)[: len(wanted)]
            if len(found) > best and found == wanted[: len(found)]:
                best, place = len(found), (number, match.start(2) + 1)
        return place


def flag(name: str) -> Origin:
    return Origin(None, (name,))
