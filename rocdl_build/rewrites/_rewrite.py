"""What every shipped rewrite is."""

from collections.abc import Sequence
from typing import ClassVar

import msgspec

from rocdl_build.worker.ops import Op


class Rewrite(msgspec.Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    """A frozen value whose fields are its step's `with`."""

    # It leaves ops of the same names in each module, so the IR need not be searched again for the next step's triggers.
    keeps_ops: ClassVar[bool] = False

    def triggers(self) -> Sequence[str]:
        """Op names or globs. Where the IR has none of them the rewrite is skipped; with none it always runs."""
        return ()

    def apply(self, op: Op, /) -> None:
        """Changes the anchor op in place. Raises Refusal for input that it cannot lower."""
        raise NotImplementedError
