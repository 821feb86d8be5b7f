"""Stops at an op that the target cannot run, with a reason, before LLVM would abort on it."""

from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


class Refuse(Rewrite, frozen=True):
    keeps_ops = True

    # Op names or globs.
    patterns: tuple[str, ...] = msgspec.field(name="ops")
    # The message, which follows the op's name.
    because: str

    def triggers(self) -> Sequence[str]:
        return self.patterns

    def apply(self, module: Op) -> None:
        everything = ops.walk(module)
        refused = ops.matching((op.name for op in everything), self.patterns)
        for op in everything:
            if op.name in refused:
                raise Refusal(op, f"{op.name} {self.because}")
