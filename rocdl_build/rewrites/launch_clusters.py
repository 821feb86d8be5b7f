"""For a chip that has no clusters: drops those of one block, and refuses the rest."""

from collections.abc import Sequence

from rocdl_build.rewrites import _build as b
from rocdl_build.rewrites._launch import CLUSTER, Launch, launches
from rocdl_build.rewrites._rewrite import Rewrite
from rocdl_build.rewrites._sizes import known
from rocdl_build.worker import ops
from rocdl_build.worker.bindings import ir
from rocdl_build.worker.diagnostics import Refusal
from rocdl_build.worker.ops import Op


class LaunchClusters(Rewrite, frozen=True):
    keeps_ops = True

    chip: str

    def triggers(self) -> Sequence[str]:
        return ("gpu.launch_func",)

    def apply(self, top: Op) -> None:
        for launch in launches(top):
            sizes = [known(size) for size in launch.operands(CLUSTER)]
            if sizes == [1, 1, 1]:
                _drop_clusters(launch)
            elif sizes:
                raise Refusal(launch.op, f"this launch has clusters, and {self.chip} has none; launch plain blocks")


def _drop_clusters(launch: Launch) -> None:
    op, dropped = launch.op, launch.positions(CLUSTER)
    operands = [operand for position, operand in enumerate(ops.operands(op)) if position not in dropped]
    groups = ops.integer_array(op, "operandSegmentSizes")
    groups[CLUSTER] = [0, 0, 0]
    attributes = ops.attributes(op) | {"operandSegmentSizes": ir.DenseI32ArrayAttr.get(groups)}
    with b.before(op):
        plain = b.create(op.name, [result.type for result in ops.results(op)], operands, **attributes)
    b.replace(op, *ops.results(plain))
