"""One file for each kind of step, named as its key in a pipeline file. Each has `load(action)`."""

import functools
import importlib

import msgspec

from rocdl_build.plan.action import Action
from rocdl_build.worker.steps._step import Step


def load(action: Action) -> Step:
    """Runs no code of the user's."""
    step: Step = importlib.import_module(f"{__package__}.{action.kind}").load(action)
    return step


def conditions(action: Action) -> tuple[tuple[str, ...], ...]:
    """Lists of op names or globs. The step runs only where the IR has an op of each list."""
    return _conditions(msgspec.msgpack.encode(action))


@functools.lru_cache(maxsize=1024)
def _conditions(encoded: bytes) -> tuple[tuple[str, ...], ...]:
    action = msgspec.msgpack.decode(encoded, type=Action)
    return tuple(tuple(patterns) for patterns in (action.needs, load(action).triggers()) if patterns)
