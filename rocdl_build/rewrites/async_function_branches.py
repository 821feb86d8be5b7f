"""Runs a pass that turns loops into branches over each async.func, but not over the tasks in it."""

from collections.abc import Sequence

import msgspec

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class AsyncFunctionBranches(Rewrite, frozen=True):
    pass_name: str = msgspec.field(name="pass")

    def triggers(self) -> Sequence[str]:
        return ("async.func",)

    def apply(self, top: Op) -> None:
        for function in ops.children(top, "async.func"):
            # A task must stay one block, so its body waits elsewhere.
            tasks = ops.find(function, "async.execute")
            shelf = ir.Operation.create(
                "builtin.unrealized_conversion_cast", regions=len(tasks), ip=ir.InsertionPoint(function)
            )
            for task, region in zip(tasks, ops.regions(shelf), strict=True):
                ops.body(task).append_to(region)
            ops.run_passes(f"{function.name}({self.pass_name})", function)
            for task, region in zip(tasks, ops.regions(shelf), strict=True):
                region.blocks[0].append_to(ops.regions(task)[0])
            shelf.erase()
