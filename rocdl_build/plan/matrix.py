"""Plans every kernel for every one of its targets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rocdl_build.plan.stages import Stage, cut_stages
from rocdl_build.plan.variables import resolve_variables
from rocdl_build.spec.chips import Target
from rocdl_build.spec.options import DEVICE_ONLY
from rocdl_build.spec.pipeline import Pipeline
from rocdl_build.spec.project import Kernel


@dataclass(frozen=True, eq=False)
class TargetPlan:
    target: Target
    values: Mapping[str, Any]
    budget: Mapping[str, int]
    stages: tuple[Stage, ...]

    @property
    def is_device_only(self) -> bool:
        return bool(self.values[DEVICE_ONLY.name])


Matrix = dict[Kernel, tuple[TargetPlan, ...]]


def plan_matrix(kernels: Sequence[Kernel], order: Callable[[Pipeline], list[str]]) -> Matrix:
    orders = {pipeline: order(pipeline) for pipeline in dict.fromkeys(kernel.pipeline for kernel in kernels)}
    # Most kernels have no settings of their own, and so share one plan per target.
    plans: dict[object, tuple[TargetPlan, ...]] = {}
    matrix = {}
    for kernel in kernels:
        alike = (kernel.pipeline, kernel.layers, kernel.targets)
        if alike not in plans:
            plans[alike] = tuple(_plan(kernel, target, orders[kernel.pipeline]) for target in kernel.targets)
        matrix[kernel] = plans[alike]
    return matrix


def _plan(kernel: Kernel, target: Target, order: Sequence[str]) -> TargetPlan:
    variables = resolve_variables(kernel.pipeline, kernel.layers, target)
    budget = {key: cap for layer in kernel.layers if layer.applies_to(target) for key, cap in layer.budget.items()}
    return TargetPlan(target, variables.values, budget, cut_stages(kernel.pipeline, order, variables))
