"""Runs a pass that insists on a builtin.module over one gpu module, so that host code stays as it is."""

import msgspec

from rocdl_build.plan.pass_text import nested
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class DeviceOnly(Rewrite, frozen=True):
    pass_name: str = msgspec.field(name="pass")

    def apply(self, module: Op) -> None:
        top, holder = ops.parent(module), ir.Module.create()
        marker = ir.Operation.create("builtin.unrealized_conversion_cast", ip=ir.InsertionPoint(module))
        ops.adopt(holder.operation, module)
        ops.run_passes(nested([((), self.pass_name)]), holder.operation)
        # Helper functions that the pass puts beside the gpu module belong inside it.
        for helper in ops.children(holder.operation):
            if helper != module:
                ops.adopt(module, helper)
        ops.adopt(top, module)
        module.move_before(marker)
        marker.erase()
