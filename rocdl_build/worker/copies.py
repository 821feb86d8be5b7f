"""Lays out the copies of the user's files that a job carries."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path


def lay_out(scratch: Path, files: Mapping[str, bytes]) -> Path:
    """Returns what stands for the folder that the names start from. It lies deep enough for files above that."""
    depth = max((Path(name).parts.count("..") for name in files), default=0)
    root = scratch.joinpath(*["project"] * depth)
    root.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


@contextlib.contextmanager
def among(files: Mapping[str, bytes]) -> Iterator[None]:
    """Works in a folder that has only these files, so that a step cannot read one that is not in its key."""
    home, search_path = os.getcwd(), list(sys.path)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        os.chdir(lay_out(scratch, files))
        try:
            yield
        finally:
            os.chdir(home)
            _forget_modules_in(scratch)
            sys.path[:] = search_path


def _forget_modules_in(folder: Path) -> None:
    """The next step may have other modules of the same names."""

    def is_from_there(module: object) -> bool:
        attributes = getattr(module, "__dict__", {})
        places = [attributes.get("__file__"), attributes.get("__path__")]
        return any(str(folder) in str(place) for place in places)

    for name in [name for name, module in sys.modules.items() if is_from_there(module)]:
        del sys.modules[name]
