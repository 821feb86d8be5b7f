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

# The bindings' package imports these if it can. They serve nothing here, and would be most of a worker's start.
_NOT_NEEDED = ("numpy", "torch")

package = ""
_dialect_packages: list[str] = []


def load(name: str) -> None:
    global package, ir, passmanager
    package = name
    modules: dict[str, Any] = sys.modules
    hidden = [name for name in _NOT_NEEDED if name not in modules]
    modules.update(dict.fromkeys(hidden))
    try:
        ir, passmanager = submodule("ir"), submodule("passmanager")
    finally:
        for each in hidden:
            del modules[each]


def spare_op_classes() -> None:
    """Stops the bindings importing a class for each op of each dialect that they meet. Our code uses none of them."""
    settings = submodule("_mlir_libs._mlir").globals
    _dialect_packages[:], settings.dialect_search_modules = settings.dialect_search_modules, []
    # Those imports would bring the classes of these dialects' types and attributes too.
    submodule("_mlir_libs._mlirDialectsGPU")
    submodule("_mlir_libs._mlirDialectsLLVM")


def offer_op_classes() -> None:
    """For code of the user's."""
    if _dialect_packages:
        submodule("_mlir_libs._mlir").globals.dialect_search_modules = _dialect_packages


def submodule(name: str) -> Any:
    return importlib.import_module(f"{package}.{name}")
