"""Lets a task give a gpu token as its value, by storing the token's stream."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _runtime as runtime
from rocdl_build.rewrites._retype import respell_types
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op


class TaskTokens(Rewrite, frozen=True):
    def triggers(self) -> Sequence[str]:
        return ("async.runtime.load", "async.runtime.store")

    def apply(self, top: Op) -> None:
        respell_types(top, r"!async\.value<!gpu\.async\.token>", "!async.value<!llvm.ptr>")
        for op in ops.find(top, *self.triggers()):
            with b.before(op):
                if op.name == "async.runtime.store" and op.operands[0].type == runtime.token():
                    op.operands[0] = runtime.cast(op.operands[0], runtime.pointer())
                elif op.name == "async.runtime.load" and ops.result(op).type == runtime.token():
                    stream = b.value(op.name, runtime.pointer(), *ops.operands(op))
                    b.replace(op, runtime.cast(stream, runtime.token()))
