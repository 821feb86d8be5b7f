"""LLVM's command-line options, which are the whole process's."""

import contextlib
import functools
import importlib.util
from collections.abc import Iterator

from rocdl_build.worker import bindings

_SETTERS = "_mlir_libs._mlirDialectsFly"


@functools.cache
def can_be_set() -> bool:
    """MLIR's own bindings cannot set one."""
    return importlib.util.find_spec(f"{bindings.package}.{_SETTERS}") is not None


@contextlib.contextmanager
def setting(name: str, value: str | bool) -> Iterator[None]:
    setters = bindings.submodule(_SETTERS)
    set_option = setters.set_llvm_option_bool if isinstance(value, bool) else setters.set_llvm_option_str
    old = set_option(name, value)
    try:
        yield
    finally:
        set_option(name, old)
