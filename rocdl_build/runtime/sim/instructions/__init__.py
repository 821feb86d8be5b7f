"""What each op and library function does, one subject a file. A file is found by being here."""

import functools
import importlib
import pkgutil

from rocdl_build.runtime.sim.errors import NotModelled
from rocdl_build.runtime.sim.instructions._registry import Behaviour, find


@functools.cache
def behaviour(name: str, is_call: bool) -> Behaviour:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    if found := find(name):
        return found
    if is_call:
        raise NotModelled(f"the function '{name}', which has no body in the gpu module")
    raise NotModelled(f"the op {name}")
