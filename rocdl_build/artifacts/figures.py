"""The figures by which kernels are compared, and which way is better."""

from collections.abc import Sequence

from rocdl_build.artifacts.code_object import KernelInfo

FIGURES = ("occupancy", "vgprs", "agprs", "sgprs", "spills", "scratch", "lds", "code_size")


def worsening(name: str, old: int, new: int) -> int:
    """Negative if the figure got better."""
    return old - new if name == "occupancy" else new - old


def worst(name: str, kernels: Sequence[KernelInfo]) -> int | None:
    values = [value for kernel in kernels if (value := getattr(kernel, name)) is not None]
    return max(values, key=lambda value: worsening(name, 0, value), default=None)


def ranking_key(kernels: Sequence[KernelInfo]) -> list[int]:
    """Of one variant's kernel functions for one target. The least is the best."""
    order = ("unbounded_stack", "spills", "scratch", "occupancy", "vgprs", "code_size")
    return [worsening(name, 0, worst(name, kernels) or 0) for name in order]
