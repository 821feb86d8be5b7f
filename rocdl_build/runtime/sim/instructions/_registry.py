"""The table from names to behaviours."""

import fnmatch
from collections.abc import Callable
from typing import TypeVar

from rocdl_build.runtime.sim.values import Value

# Called with the threads, the instruction and its operands' values. It must not change those.
Behaviour = Callable[..., Value]
B = TypeVar("B", bound=Behaviour)

_behaviours: dict[str, Behaviour] = {}


def models(*names: str) -> Callable[[B], B]:
    """Names of ops, of called functions or of called intrinsics. They may be globs."""

    def register(function: B) -> B:
        _behaviours.update(dict.fromkeys(names, function))
        return function

    return register


def find(name: str) -> Behaviour | None:
    if name in _behaviours:
        return _behaviours[name]
    return next((each for pattern, each in _behaviours.items() if fnmatch.fnmatchcase(name, pattern)), None)
