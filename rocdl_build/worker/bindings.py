"""MLIR's Python bindings, from whichever package the toolchain names. Call `load` before any other import."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    # The default package's stubs stand for whichever package is loaded.
    from flydsl._mlir._mlir_libs._mlir import ir as ir
    from flydsl._mlir._mlir_libs._mlir import passmanager as passmanager
else:
    ir = passmanager = None

package = ""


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
