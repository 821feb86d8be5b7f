"""Subgroup ids, counts and sizes, from the thread ids and the real wave size."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _lanes
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.worker import ops
from rocdl_build.worker.ops import Op, Value


class SubgroupIndices(Rewrite, frozen=True):
    wave_size: int

    def triggers(self) -> Sequence[str]:
        return ("gpu.subgroup_id", "gpu.num_subgroups", "gpu.subgroup_size")

    def apply(self, module: Op) -> None:
        for op in ops.find(module, *self.triggers()):
            with b.before(op):
                b.replace(op, self._computed(op))

    def _computed(self, op: Op) -> Value:
        if op.name == "gpu.subgroup_id":
            return _lanes.wave_index(op, self.wave_size)
        if op.name == "gpu.num_subgroups":
            return _lanes.wave_count(op, self.wave_size)
        return b.constant(self.wave_size, b.index())
