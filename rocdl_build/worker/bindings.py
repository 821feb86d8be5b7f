"""MLIR's Python bindings, from whichever package the toolchain names. Call `load` before any other import."""

import importlib
import sys
from typing import Any

package = ""
ir: Any = None
passmanager: Any = None


def load(name: str) -> None:
    global package, ir, passmanager
    package = name
    # The bindings import NumPy if they can, which doubles a worker's start-up and serves nothing here.
    modules: dict[str, Any] = sys.modules
    modules["numpy"] = None
    try:
        ir, passmanager = submodule("ir"), submodule("passmanager")
    finally:
        del modules["numpy"]


def submodule(name: str) -> Any:
    return importlib.import_module(f"{package}.{name}")
