"""Stops at invalid IR that a pass has left, before a later one can fold it into something valid and wrong."""

import msgspec

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import warning
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class CheckValid(Rewrite, frozen=True):
    keeps_ops = True

    # The message. MLIR's own becomes a note.
    because: str

    def apply(self, function: Op) -> None:
        log = warning.current_log()
        earlier = len(log.items)
        try:
            function.verify()
        except ir.MLIRError:
            found = log.items[earlier:]
            log.items[earlier:] = [
                msgspec.structs.replace(item, message=self.because, notes=(item.message,)) for item in found
            ]
            raise
