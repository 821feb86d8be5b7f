"""LLVM's command-line options, which are the whole process's."""

import contextlib
import ctypes
import functools
import importlib.util
from collections.abc import Iterator

from rocdl_build.worker import bindings

_SETTERS = "_mlir_libs._mlirDialectsFly"
_OTHER_TYPE = 2
_TRUTHS = {"": True, "1": True, "true": True, "0": False, "false": False}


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


def set_for_good(name: str, value: str) -> str:
    """Parses the value as the command line would, and gives the reason if that cannot be done.

    The Python setters also read the old value, as whichever type they guess, which can crash. The C ones need not.
    """
    library = ctypes.CDLL(bindings.submodule(_SETTERS).__file__)
    status = library.flydslSetLLVMOptionStr(name.encode(), value.encode(), None) if value else _OTHER_TYPE
    if status == _OTHER_TYPE and value.lower() in _TRUTHS:
        status = library.flydslSetLLVMOptionBool(name.encode(), ctypes.c_bool(_TRUTHS[value.lower()]), None)
    if status == _OTHER_TYPE:
        return "it takes only true or false" if value else f"it needs a value, as in -{name}=VALUE"
    return "LLVM has no such flag" if status else ""
