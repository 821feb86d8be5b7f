"""doit's state file, made safe to damage: anything but an intact file reads as no state at all."""

import contextlib
from pathlib import Path
from typing import Any

import msgspec

from rocdl_build.cache.keys import digest
from rocdl_build.tasks.node import Outcome

STATE_FILE = "doit.json"


class CheckedCodec:
    """doit opens the file in the locale's encoding, so it holds only ASCII."""

    def encode(self, data: Any) -> str:
        text = msgspec.json.encode(data).decode()
        if not text.isascii():
            import json

            text = json.dumps(data)
        return f"{digest(text.encode())}\n{text}"

    def decode(self, content: str) -> Any:
        check, _, text = content.partition("\n")
        return msgspec.json.decode(text) if digest(text.encode()) == check else {}


def discard_if_unreadable(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        if not path.read_bytes().isascii():
            path.unlink()


def saved_outcome(values: dict[str, Any] | None) -> Outcome | None:
    try:
        return msgspec.convert(values, Outcome) if values else None
    except msgspec.ValidationError:
        return None  # written by another release


def read_outcomes(path: Path) -> dict[str, Outcome]:
    try:
        state = CheckedCodec().decode(path.read_text("ascii"))
    except (OSError, UnicodeDecodeError):
        return {}
    return {name: saved for name, task in state.items() if (saved := saved_outcome(task.get("_values_:")))}
