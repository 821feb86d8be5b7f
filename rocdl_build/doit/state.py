"""doit's state file, made safe to damage: anything but an intact file reads as no state at all."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from rocdl_build.artifacts.layout import TASKS_FILE
from rocdl_build.build.folder import BuildFolder
from rocdl_build.build.outcomes import Outcome
from rocdl_build.digests import digest

_as_json = json.JSONEncoder(separators=(",", ":")).encode


def state_file(folder: BuildFolder) -> Path:
    return folder.path / TASKS_FILE


class _Tasks(dict[str, Any]):
    """Each task's state stays bytes until it is asked for, so that a build pays only for its own tasks."""

    def __getitem__(self, name: str) -> Any:
        if isinstance(state := super().__getitem__(name), bytes):
            state = self[name] = json.loads(state)
        return state

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


class CheckedCodec:
    """A checksum, and then each task's name and state in JSON.

    It is ASCII, since doit opens the file in the locale's encoding.
    """

    def encode(self, data: dict[str, Any]) -> str:
        lines = [each if isinstance(each, bytes) else _as_json(each).encode() for each in (list(data), *data.values())]
        text = b"\n".join(lines)
        return f"{_checksum(text)}\n{text.decode()}"

    def decode(self, content: str) -> dict[str, Any]:
        check, _, text = content.encode().partition(b"\n")
        if _checksum(text).encode() != check:
            return {}
        names, *states = text.split(b"\n")
        return _Tasks(zip(json.loads(names), states, strict=True))


def _checksum(text: bytes) -> str:
    """With a mark, since an earlier release has another layout behind a bare digest."""
    return f"lines {digest(text)}"


def discard_if_unreadable(folder: BuildFolder) -> None:
    with contextlib.suppress(FileNotFoundError):
        if not state_file(folder).read_bytes().isascii():
            state_file(folder).unlink()


def saved_outcome(values: dict[str, Any] | None) -> Outcome | None:
    try:
        return msgspec.convert(values, Outcome) if values else None
    except msgspec.ValidationError:
        return None  # written by another release, or by a task of the user's


class _Outcomes(Mapping[str, Outcome]):
    """Each is decoded when it is asked for."""

    def __init__(self, state: dict[str, Any]) -> None:
        self._state = state

    def __getitem__(self, name: str) -> Outcome:
        if (saved := saved_outcome(self._state[name].get("_values_:"))) is None:
            raise KeyError(name)
        return saved

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._state if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def read_outcomes(folder: BuildFolder) -> Mapping[str, Outcome]:
    try:
        return _Outcomes(CheckedCodec().decode(state_file(folder).read_text("ascii")))
    except (OSError, UnicodeDecodeError):
        return {}
