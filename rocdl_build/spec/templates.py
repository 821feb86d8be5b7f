"""What can be told of a template without rendering it."""

import re
from collections.abc import Iterable
from pathlib import Path

SUFFIX = ".mlir.in"


def is_template(path: Path) -> bool:
    return path.name.endswith(SUFFIX)


def stem(path: Path) -> str:
    """The name of the kernel that a source is."""
    return path.name.removesuffix(SUFFIX) if is_template(path) else path.stem


def identifier(name: str) -> str:
    """How an expression spells a name, since a hyphen would subtract."""
    return name.replace("-", "_")


def mentioned(text: str, names: Iterable[str]) -> list[str]:
    """The names that the template may use. It uses no other."""
    words = {identifier(word) for pattern in (r"\w+", r"[\w-]+") for word in re.findall(pattern, text)}
    return [name for name in names if identifier(name) in words]
