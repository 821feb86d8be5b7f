"""Matches names with globs. Unlike `fnmatch` alone, it compiles only a glob whose plain start some name has."""

import fnmatch
import functools
import re
from collections.abc import Iterable


def matching(names: Iterable[str], patterns: Iterable[str]) -> set[str]:
    distinct, found = set(names), set()
    for pattern in patterns:
        if (start := _plain_start(pattern)) == pattern:
            found |= distinct & {pattern}
        elif candidates := [name for name in distinct if name.startswith(start)]:
            found.update(fnmatch.filter(candidates, pattern))
    return found


@functools.lru_cache(maxsize=4096)
def _plain_start(pattern: str) -> str:
    return re.split(r"[*?\[]", pattern, maxsplit=1)[0]
