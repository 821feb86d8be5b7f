"""Turns places in cached IR into places in the source as it is now."""

import bisect
from collections.abc import Iterable, Sequence

import msgspec

from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import LIBRARY, NORMALISED, SOURCE, Place

# The name that MLIR gives to text that came from no file: a transform script.
_SCRIPT = "-"


def place_in_source(
    diagnostics: Iterable[Diagnostic], source: str, encoded_places: bytes, libraries: Sequence[str] = ()
) -> list[Diagnostic]:
    places = msgspec.json.decode(encoded_places, type=dict[int, Place])
    lines = sorted(places)
    located = []
    for item in diagnostics:
        file, line, column = item.file, item.line, item.column
        if file == NORMALISED and lines:
            file, line, column = places[lines[max(bisect.bisect_right(lines, line) - 1, 0)]]
        if file in (_SCRIPT, NORMALISED):
            file, line = source, 0
        elif file in ("", SOURCE) or file.startswith("@"):
            file = source
        file, message = with_library_names(file, libraries), with_library_names(item.message, libraries)
        column = column if line else 0
        located.append(msgspec.structs.replace(item, message=message, file=file, line=line, column=column))
    return located


def with_library_names(text: str, libraries: Sequence[str]) -> str:
    names = {str(position): name for position, name in enumerate(libraries)}
    return LIBRARY.sub(lambda found: names.get(found[1], found[0]), text)
