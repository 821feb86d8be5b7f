"""What every kind of step is."""

from collections.abc import Sequence
from typing import ClassVar

import msgspec

from rocdl_build.plan.action import Action
from rocdl_build.protocol import Problem, Surroundings
from rocdl_build.worker.diagnostics import Log
from rocdl_build.worker.ops import Op


class Step(msgspec.Struct, frozen=True):
    action: Action
    surroundings: Surroundings = msgspec.field(default_factory=Surroundings)
    # It lowers or tidies ops where they stand, so that a gpu module with none of its `needs` can be kept from it.
    is_local: ClassVar[bool] = False
    # So it needs a folder of its own even without `inputs`, or a later job would find them.
    can_write_files: ClassVar[bool] = False

    @property
    def keeps_ops(self) -> bool:
        """Whether it is sure to leave ops of the same names in each module."""
        return False

    def triggers(self) -> Sequence[str]:
        """Op names or globs that act as a second `needs`."""
        return ()

    def check(self, log: Log) -> Problem | None:
        """What is wrong with the step, whatever the input."""
        raise NotImplementedError

    def apply(self, op: Op) -> None:
        raise NotImplementedError
