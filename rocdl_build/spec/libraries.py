"""A kernel's `link` files are of two kinds: MLIR is merged into the source, and LLVM IR goes to the back end."""

from collections.abc import Iterable
from pathlib import Path

_MLIR_SUFFIXES = (".mlir", ".mlirbc")


def mlir_libraries(link: Iterable[Path]) -> tuple[Path, ...]:
    """A file that is listed twice counts once."""
    return tuple(dict.fromkeys(path for path in link if path.suffix in _MLIR_SUFFIXES))


def llvm_libraries(link: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(path for path in link if path.suffix not in _MLIR_SUFFIXES)
