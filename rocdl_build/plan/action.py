"""What a plan hands to a worker. It stands alone, so that a worker need not import the planner."""

import msgspec

from rocdl_build.plan.pass_text import pass_text
from rocdl_build.spec.formats import Value
from rocdl_build.spec.options import text_of


class Action(msgspec.Struct, frozen=True, omit_defaults=True):
    """A step with everything filled in: all that a worker needs to run it."""

    name: str
    kind: str
    what: tuple[str, ...]
    nest: tuple[str, ...] = ()
    options: dict[str, Value] = {}
    needs: tuple[str, ...] = ()
    script: str = ""
    inputs: tuple[str, ...] = ()
    # The user wrote or changed the step, so what it prints is shown.
    is_users: bool = False

    @property
    def pass_options(self) -> dict[str, str]:
        return {key: text_of(value) for key, value in self.options.items()}

    @property
    def text(self) -> str:
        return pass_text(self.what[0], self.pass_options)
