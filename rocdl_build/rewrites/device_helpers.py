"""Outlining copies a helper into the gpu module. If it has GPU-only ops, the host's copy becomes removable."""

from collections.abc import Mapping, Sequence

import msgspec

from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.ops import Op


class DeviceHelpers(Rewrite, frozen=True):
    # Names or globs of the ops that only a GPU can run.
    device_ops: tuple[str, ...] = msgspec.field(name="ops")

    def triggers(self) -> Sequence[str]:
        return ("func.call",)

    def apply(self, top: Op) -> None:
        # Not the kernels: a host function that launches one often has its name.
        modules = ops.children(top, "gpu.module")
        copied = {ops.symbol(op) for module in modules for op in ops.children(module, "func.func")}
        helpers = {ops.symbol(op): op for op in ops.children(top, "func.func") if ops.symbol(op) in copied}
        for name in self._device_only(helpers):
            helpers[name].attributes["sym_visibility"] = ir.StringAttr.get("private")

    def _device_only(self, helpers: Mapping[str, Op]) -> set[str]:
        """The helpers that have a GPU-only op, or that reach one through their calls."""
        found = set()
        callees = {}
        for name, helper in helpers.items():
            contents = ops.walk(helper)
            callees[name] = {ops.attribute(op, "callee") for op in contents}
            if ops.matching((op.name for op in contents), self.device_ops):
                found.add(name)
        while True:
            callers = {name for name in helpers if callees[name] & found}
            if callers <= found:
                return found
            found |= callers
