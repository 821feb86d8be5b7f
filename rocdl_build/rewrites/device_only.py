"""Runs a pass that insists on a builtin.module over one gpu module, so that host code stays as it is."""

from typing import Any

from rocdl_build.plan.pass_text import nested, pass_text
from rocdl_build.plan.variables import text_of
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir


def rewrite(module: ops.Op, options: dict[str, Any]) -> None:
    name = options.pop("pass")
    top, holder = module.parent, ir.Module.create()
    marker = ir.Operation.create("builtin.unrealized_conversion_cast", ip=ir.InsertionPoint(module))
    ops.adopt(holder.operation, module)
    call = pass_text(name, {key: text_of(value) for key, value in options.items()})
    ops.run_passes(nested([((), call)]), holder.operation)
    # Helper functions that the pass puts beside the gpu module belong inside it.
    for helper in ops.children(holder.operation):
        if helper != module:
            ops.adopt(module, helper)
    ops.adopt(top, module)
    module.move_before(marker)
    marker.erase()
