"""doit's state file, made safe to damage: anything but an intact file reads as no state at all."""

import contextlib
import json
from pathlib import Path
from typing import Any

import msgspec

from rocdl_build.build.folder import BuildFolder
from rocdl_build.build.outcomes import Outcome
from rocdl_build.digests import digest


def state_file(folder: BuildFolder) -> Path:
    return folder.state / "doit.json"


class CheckedCodec:
    """doit's own JSON behind a checksum. It is ASCII, since doit opens the file in the locale's encoding."""

    def encode(self, data: Any) -> str:
        text = json.dumps(data, separators=(",", ":"))
        return f"{digest(text.encode())}\n{text}"

    def decode(self, content: str) -> Any:
        check, _, text = content.partition("\n")
        return json.loads(text) if digest(text.encode()) == check else {}


def discard_if_unreadable(folder: BuildFolder) -> None:
    with contextlib.suppress(FileNotFoundError):
        if not state_file(folder).read_bytes().isascii():
            state_file(folder).unlink()


def saved_outcome(values: dict[str, Any] | None) -> Outcome | None:
    try:
        return msgspec.convert(values, Outcome) if values else None
    except msgspec.ValidationError:
        return None  # written by another release, or by a task of the user's


def read_outcomes(folder: BuildFolder) -> dict[str, Outcome]:
    try:
        state = CheckedCodec().decode(state_file(folder).read_text("ascii"))
    except (OSError, UnicodeDecodeError):
        return {}
    return {name: saved for name, task in state.items() if (saved := saved_outcome(task.get("_values_:")))}
