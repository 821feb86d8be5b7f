"""Plans every kernel for every one of its targets."""

import functools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from rocdl_build.plan.stages import Stage, cut_stages
from rocdl_build.plan.variables import resolve_variables
from rocdl_build.spec.chips import Target
from rocdl_build.spec.formats import Value
from rocdl_build.spec.kernel import Kernel
from rocdl_build.spec.options import DEVICE_ONLY
from rocdl_build.spec.pipeline import Pipeline
from rocdl_build.spec.settings import Layer
from rocdl_build.spec.step_files import find_step_files


class TargetPlan(msgspec.Struct, frozen=True, eq=False, weakref=True):
    target: Target
    # Chip facts, options and parameters.
    values: Mapping[str, Any]
    params: Mapping[str, Value]
    budget: Mapping[str, int]
    stages: tuple[Stage, ...]

    @property
    def is_device_only(self) -> bool:
        return bool(self.values[DEVICE_ONLY.name])

    @property
    def has_line_tables(self) -> bool:
        return self.values.get("debug") is True and "debug" not in self.params


Matrix = dict[Kernel, tuple[TargetPlan, ...]]
# Equal plans are one object, for as long as something holds it. So a later build need not make it again.
_plans: "weakref.WeakValueDictionary[object, TargetPlan]" = weakref.WeakValueDictionary()


def plan_matrix(kernels: Sequence[Kernel], order: Callable[[Pipeline], list[str]]) -> Matrix:
    order = functools.cache(order)

    # Most kernels have no settings of their own, and so share one plan per target.
    @functools.cache
    def plan(pipeline: Pipeline, layers: tuple[Layer, ...], target: Target, compresses: bool) -> TargetPlan:
        variables = resolve_variables(pipeline, layers, target)
        if compresses and variables.oldest_rocm:
            variables.oldest_rocm.check_compression()
        budget = {key: cap for layer in layers if layer.applies_to(target) for key, cap in layer.budget.items()}
        key = (pipeline, target, variables.per_target, repr((variables.values, variables.params, budget)))
        known = _plans.get(key)
        if known is None or not _finds_the_same_files(known):
            stages = cut_stages(pipeline, order(pipeline), variables)
            known = _plans[key] = TargetPlan(target, variables.values, variables.params, budget, stages)
        return known

    return {
        kernel: tuple(
            plan(kernel.for_target(target).pipeline, kernel.layers, target, "compress" in kernel.outputs)
            for target in kernel.targets
        )
        for kernel in kernels
    }


def _finds_the_same_files(plan: TargetPlan) -> bool:
    """What a glob matches, and which program is on PATH, can change. Raises ConfigError."""
    for stage in plan.stages:
        for files in stage.files:
            action = next(action for action in stage.actions if action.name == files.step.name)
            now = find_step_files(files.step, action.what, action.inputs)
            if (now.program, list(now.by_name.items())) != (files.program, list(files.by_name.items())):
                return False
    return True
