"""Subgroup ids, counts and sizes, from the thread ids and the real wave size."""

from typing import Any

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites import _lanes
from rocdl_build.worker import ops


def rewrite(module: ops.Op, options: dict[str, Any]) -> None:
    wave = options["wave-size"]
    for op in ops.find(module, "gpu.subgroup_id", "gpu.num_subgroups", "gpu.subgroup_size"):
        with b.before(op):
            if op.name == "gpu.subgroup_size":
                b.replace(op, b.constant(wave, b.index()))
            else:
                compute = _lanes.wave_index if op.name == "gpu.subgroup_id" else _lanes.wave_count
                b.replace(op, compute(op, wave))
