"""Runs passes on a gpu module's members as if a builtin.module held them, since some analyses look into no other."""

from rocdl_build.plan.pass_text import nested
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class AsBuiltinModule(Rewrite, frozen=True):
    passes: tuple[str, ...]

    def apply(self, module: Op) -> None:
        holder = ir.Module.create()
        for member in ops.children(module):
            ops.adopt(holder.operation, member)
        ops.run_passes(nested([((), text) for text in self.passes]), holder.operation)
        for member in ops.children(holder.operation):
            ops.adopt(module, member)
