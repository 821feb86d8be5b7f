"""Turns a planned matrix into nodes, parents before children."""

from collections.abc import Iterator, Sequence

from rocdl_build.cache.keys import key_of
from rocdl_build.errors import BuildError, ConfigError, unknown
from rocdl_build.plan.matrix import Matrix, TargetPlan
from rocdl_build.plan.stages import Stage
from rocdl_build.spec import shipped
from rocdl_build.spec.project import Kernel
from rocdl_build.tasks.engine import Engine
from rocdl_build.tasks.manifest_node import ManifestNode
from rocdl_build.tasks.node import Node
from rocdl_build.tasks.release_nodes import BundleNode, HeaderNode, HostNode, ListingNode
from rocdl_build.tasks.stage_nodes import BinaryNode, InputNode, StageNode


class Graph:
    def __init__(self, engine: Engine, matrix: Matrix) -> None:
        self.by_kernel = {kernel.name: list(_kernel_nodes(engine, kernel, plans)) for kernel, plans in matrix.items()}
        self.manifest = ManifestNode(engine, [node for nodes in self.by_kernel.values() for node in nodes])
        self.nodes = {node.name: node for node in (*self.manifest.parents, self.manifest)}

    def of_target(self, last: StageNode) -> list[Node]:
        return [last, *(child for child in last.children if isinstance(child, ListingNode))]

    def in_shard(self, ends: Sequence[StageNode], index: int, count: int) -> list[StageNode]:
        """By a hash of the names, so that adding a kernel moves no other."""
        return [last for last in ends if int(key_of(last.folder), 16) % count == index - 1]

    def until(self, ends: Sequence[StageNode], name: str) -> list[Node]:
        chains = [list(chain_of(last)) for last in ends]
        if name.removesuffix(".mlir") in ("input", "0", "00", "00-input"):
            return [last.root for last in ends]
        found = [next((node for node in chain if node.stage.is_named(name)), None) for chain in chains]
        if not any(found):
            raise ConfigError(
                unknown("stage", name, ["input", *(node.stage.name for chain in chains for node in chain)])
            )
        return [node for node in found if node is not None]


def chain_of(last: StageNode) -> Iterator[StageNode]:
    """A target's stages, last first."""
    node: StageNode | InputNode = last
    while isinstance(node, StageNode):
        yield node
        node = node.parent


def _remaining(kernel: Kernel, plan: TargetPlan) -> Sequence[Stage]:
    if kernel.after is None or kernel.after.removesuffix(".mlir") in ("input", "00-input"):
        return plan.stages
    done = [stage.number for stage in plan.stages if stage.is_named(kernel.after)]
    if not done:
        raise ConfigError(unknown("stage", kernel.after, [stage.name for stage in plan.stages]))
    if not any(stage.starts_with_back_end for stage in plan.stages[done[-1] :]):
        raise ConfigError(f"the back end has already run by the end of stage '{kernel.after}'; edit an earlier file")
    return plan.stages[done[-1] :]


def _kernel_nodes(engine: Engine, kernel: Kernel, plans: Sequence[TargetPlan]) -> Iterator[Node]:
    attach = (shipped.mlir_facts()["passes"]["attach-target"],)
    remaining = [_remaining(kernel, plan) for plan in plans]
    is_attached = kernel.after is not None and not any(
        a.what == attach for stage in remaining[0] for a in stage.actions
    )
    root = InputNode(engine, kernel, keep_targets=is_attached)
    yield root
    shared: dict[int, StageNode] = {}
    ends = []
    for plan, stages in zip(plans, remaining, strict=True):
        node: StageNode | InputNode = root
        for stage in stages:
            if stage.number in shared and stage.shared:
                node = shared[stage.number]
                continue
            if stage.starts_with_back_end and node is root:
                # The gpu modules are split off at the end of a stage, so the back end needs one before it.
                node = StageNode(node, Stage(stage.number - 1, "checked", (), False, {}, False), plan)
                yield node
            node = (BinaryNode if stage.starts_with_back_end else StageNode)(node, stage, plan)
            if stage.shared:
                shared[stage.number] = node
            yield node
        assert isinstance(node, StageNode)
        ends.append(node)
        if kinds := sorted(kernel.outputs & {"assembly", "llvm-ir"}):
            yield ListingNode(node, kinds)
    if kernel.outputs & {"bundle", "header", "host"}:
        yield (bundle := BundleNode(ends))
        yield from (
            kind(bundle) for name, kind in (("header", HeaderNode), ("host", HostNode)) if name in kernel.outputs
        )


def gpu_modules(nodes: Sequence[Node]) -> list[str]:
    """Runs a kernel's stages, through the cache, just as far as it takes to know its gpu modules' names."""
    for node in nodes:
        if isinstance(node, InputNode | StageNode) and not (isinstance(node, StageNode) and node.binary):
            try:
                facts = node.outcome.facts
            except BuildError:
                continue  # the task will report it
            if facts["modules"] and not facts["launches"]:
                return list(facts["modules"])
    return []
