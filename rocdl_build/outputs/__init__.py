"""What an application loads, made from a kernel's finished targets.

Each file is one kind of output. It has `rules(kernel)`, which gives nothing unless the kernel's `[output]` asks for it.
"""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable

from rocdl_build.graph.kernel import KernelRules
from rocdl_build.graph.rule import AnyRule


@functools.cache
def _registry() -> list[Callable[[KernelRules], Iterable[AnyRule]]]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))
    return [importlib.import_module(f"{__name__}.{name}").rules for name in names]


def output_rules(kernel: KernelRules) -> list[AnyRule]:
    return [rule for rules in _registry() for rule in rules(kernel)]
