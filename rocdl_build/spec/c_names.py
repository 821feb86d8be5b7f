"""Kernels' names as C identifiers, and which of them could meet there."""

import re
from collections.abc import Iterable


def identifier(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]", "_", text)
    return name if name[:1].isalpha() else f"k{name}"


def namesakes(kernels: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """For each kernel that has any, the prefixes that are other kernels' and that its own names could start with.

    Of `gemm-a` and `gemm_a`, the prefix `gemm_a` is the second's. It is also one for `gemm`, with a module `a_b`.
    """
    by_prefix: dict[str, list[str]] = {}
    for name in kernels:
        by_prefix.setdefault(identifier(name), []).append(name)
    found: dict[str, list[str]] = {}
    for prefix, names in sorted(by_prefix.items()):
        displaced = [name for name in names if name != prefix] if len(names) > 1 else []
        shorter = [name for mark in re.finditer("_", prefix) for name in by_prefix.get(prefix[: mark.start()], ())]
        for name in (*displaced, *shorter):
            found.setdefault(name, []).append(prefix)
    return {name: tuple(prefixes) for name, prefixes in found.items()}
