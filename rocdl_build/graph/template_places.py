"""Moves places in a template's result to the template's own lines."""

from collections.abc import Iterable, Sequence

import msgspec

from rocdl_build.digests import Blobs
from rocdl_build.errors import Diagnostic
from rocdl_build.protocol import SOURCE, Parsed, Place, Reply

Lines = Sequence[tuple[int, int]]


def _moved(place: Place, lines: Lines) -> Place:
    file, line, column = place
    if file != SOURCE or not line:
        return place
    own_line, last_same_column = lines[min(line, len(lines)) - 1]
    return file, own_line, column if column <= last_same_column else 0


def moved_diagnostics(diagnostics: Iterable[Diagnostic], lines: Lines) -> tuple[Diagnostic, ...]:
    places = [(item, _moved((item.file, item.line, item.column), lines)) for item in diagnostics]
    return tuple(msgspec.structs.replace(item, line=line, column=column) for item, (_, line, column) in places)


def moved_reply(reply: Reply[Parsed], lines: Lines) -> Reply[Parsed]:
    old = reply.result.places
    places = msgspec.json.decode(reply.blobs[old], type=dict[int, Place])
    blobs = Blobs({content: data for content, data in reply.blobs.items() if content != old})
    new = blobs.add(msgspec.json.encode({number: _moved(place, lines) for number, place in places.items()}))
    result = msgspec.structs.replace(reply.result, places=new)
    return Reply(result, blobs, moved_diagnostics(reply.warnings, lines), reply.seconds)
