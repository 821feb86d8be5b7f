"""Stops at scalable vectors, on which LLVM's AMD back end aborts."""

import re

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op

_SCALABLE = re.compile(r"\bvector<[\dx]*\[|\bvscale\b")


class CheckScalable(Rewrite, frozen=True):
    keeps_ops = True

    def apply(self, module: Op) -> None:
        # One search of the text spares nearly every module a look at each type.
        if not _SCALABLE.search(ops.text_to_search(module)):
            return
        for op in ops.walk(module):
            arguments = [each for region in ops.regions(op) for block in region for each in block.arguments]
            spellings = [op.name, *(str(each.type) for each in (*ops.results(op), *arguments))]
            if any(map(_SCALABLE.search, spellings)):
                raise Refusal(op, f"AMD GPUs have no scalable vectors, which {op.name} needs; use a fixed length")
