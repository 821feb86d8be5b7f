"""The order in which a build starts its tasks."""

import contextlib
from collections.abc import Sequence

from rocdl_build.graph.graph import Graph, kernel_of
from rocdl_build.graph.rule import AnyRule


def longest_first(rules: Sequence[AnyRule], graph: Graph) -> list[AnyRule]:
    """Kernel by kernel, so that no core idles while a large one ends. A source's size stands for its time."""
    sizes = {}
    for name in {kernel_of(rule) for rule in rules} & graph.kernels.keys():
        with contextlib.suppress(OSError):
            sizes[name] = graph.kernels[name].kernel.source.stat().st_size
    return sorted(rules, key=lambda rule: -sizes.get(kernel_of(rule), 0))
