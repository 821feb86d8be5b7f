"""One file for each kind of step, named as its key in a pipeline file. Each has `load(action)`."""

import importlib

from rocdl_build.plan.stages import Action
from rocdl_build.worker.steps._step import Step


def load(action: Action) -> Step:
    """Runs no code of the user's."""
    step: Step = importlib.import_module(f"{__package__}.{action.kind}").load(action)
    return step
