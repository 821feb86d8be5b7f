"""doit's state file, made safe to damage: anything but an intact file reads as no state at all."""

import contextlib
import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from rocdl_build.artifacts.layout import TASKS_FILE
from rocdl_build.build.folder import BuildFolder
from rocdl_build.build.outcomes import Outcome

BUFFER_BYTES = 2**20
_as_json = json.JSONEncoder(separators=(",", ":")).encode
# Where doit keeps what a task's actions gave.
_VALUES = "_values_:"


class _TaskState(msgspec.Struct):
    outcome: Outcome = msgspec.field(name=_VALUES)


_TASK_STATES = msgspec.json.Decoder(_TaskState)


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


def lines_of(tasks: dict[str, Any]) -> list[bytes]:
    """A checksum, the tasks' names, and each one's state. It is ASCII, since doit reads in the locale's encoding."""
    lines = [
        each if isinstance(each, bytes) else f"{_as_json(each)}\n".encode() for each in (list(tasks), *tasks.values())
    ]
    return [_checksum(lines), *lines]


def _tasks_in(lines: list[bytes]) -> dict[str, Any]:
    if len(lines) < 2 or lines[0] != _checksum(lines[1:]):
        return {}
    return _Tasks(zip(json.loads(lines[1]), lines[2:], strict=True))


def _checksum(lines: list[bytes]) -> bytes:
    """With a mark, since an earlier release has another layout behind a bare digest."""
    hasher = hashlib.sha256()
    for line in lines:
        hasher.update(line)
    return f"lines {hasher.hexdigest()}\n".encode()


def read_tasks(path: Path | str) -> dict[str, Any]:
    try:
        with open(path, "rb", buffering=BUFFER_BYTES) as file:
            return _tasks_in(file.readlines())
    except OSError:
        return {}


class CheckedCodec:
    """The same layout, for when doit opens the file itself."""

    def encode(self, data: dict[str, Any]) -> str:
        return b"".join(lines_of(data)).decode()

    def decode(self, content: str) -> dict[str, Any]:
        return _tasks_in(content.encode().splitlines(keepends=True))


def discard_if_unreadable(folder: BuildFolder) -> None:
    with contextlib.suppress(FileNotFoundError):
        if not state_file(folder).read_bytes().isascii():
            state_file(folder).unlink()


def saved_outcome(values: dict[str, Any] | None) -> Outcome | None:
    try:
        return msgspec.convert(values, Outcome) if values else None
    except msgspec.ValidationError:
        return None  # written by another release, or by a task of the user's


class SavedOutcomes(Mapping[str, Outcome]):
    """Each is decoded when it is asked for."""

    def __init__(self, state: dict[str, Any]) -> None:
        self._state = state

    def __getitem__(self, name: str) -> Outcome:
        if isinstance(line := dict.get(self._state, name), bytes):
            # Quicker, and the line stays as it is for when the state is written again.
            with contextlib.suppress(msgspec.DecodeError):
                return _TASK_STATES.decode(line).outcome
        if (saved := saved_outcome(self._state[name].get(_VALUES))) is None:
            raise KeyError(name)
        return saved

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._state if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def read_outcomes(folder: BuildFolder) -> SavedOutcomes:
    return SavedOutcomes(read_tasks(state_file(folder)))
