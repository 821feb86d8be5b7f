"""Puts a pipeline's steps in one order, whatever the target."""

import itertools
import math

import networkx as nx

from rocdl_build.errors import ConfigError
from rocdl_build.spec import shipped
from rocdl_build.spec.pipeline import GROUP_PREFIX, Group, Pipeline, Step

# A group is two nodes around its members. This one is named as in `after`; the other has this suffix.
_END = " (end)"


def step_graph(pipeline: Pipeline) -> "nx.DiGraph[str]":
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(pipeline.steps)

    def constrain(earlier: str, later: str) -> None:
        graph.add_edge(earlier + _END if earlier.startswith(GROUP_PREFIX) else earlier, later)

    groups = {GROUP_PREFIX + name: group for name, group in pipeline.groups.items()}
    everything: dict[str, Step | Group] = {**pipeline.steps, **groups}
    for name, placed in everything.items():
        for earlier in placed.after:
            constrain(earlier, name)
        for later in placed.before:
            constrain(name, later)
    for group in groups.values():
        graph.add_edges_from(itertools.pairwise(group.chain))
    for step in pipeline.steps.values():
        if step.group:
            nx.add_path(graph, [GROUP_PREFIX + step.group, step.name, GROUP_PREFIX + step.group + _END])
    return graph


def order_steps(pipeline: Pipeline) -> list[str]:
    """Orders every step, skipped or not, so that constraints through a skipped step still hold."""
    graph = step_graph(pipeline)
    if not nx.is_directed_acyclic_graph(graph):
        raise _cycle_error(pipeline, graph)
    ranks = _ranks(pipeline)
    # A group's own nodes go as soon as they can, so that they hold no step back.
    order = nx.lexicographical_topological_sort(graph, key=lambda name: ranks.get(name, (-math.inf, 0)))
    return [name for name in order if name in pipeline.steps]


def _cycle_error(pipeline: Pipeline, graph: "nx.DiGraph[str]") -> ConfigError:
    """Blames the last table of the user's that is in a cycle, and gives the shortest cycle through it."""
    tangled = {name for part in nx.strongly_connected_components(graph) if len(part) > 1 for name in part}
    tangled |= set(nx.nodes_with_selfloops(graph))
    origins = {
        GROUP_PREFIX + name + end: group.origins[""] for name, group in pipeline.groups.items() for end in ("", _END)
    }
    origins |= {name: step.origins[""] for name, step in pipeline.steps.items()}
    suspects = [name for name in origins if name in tangled]
    culprit = ([name for name in suspects if not shipped.owns(origins[name].file)] or suspects)[-1]
    ways = [nx.shortest_path(graph, name, culprit) for name in graph[culprit] if nx.has_path(graph, name, culprit)]
    names = [name.removesuffix(_END) for name in (culprit, *min(ways, key=len))]
    step = pipeline.steps.get(culprit)
    hint = "; `move = true` frees a step of the constraints that it inherits" if step and not step.added else ""
    return origins[culprit].error(f"the steps form a cycle: {' -> '.join(names)}{hint}")


def _ranks(pipeline: Pipeline) -> dict[str, tuple[float, int]]:
    """Ties go to file order. An added step ranks beside what it names, not at the end."""
    ranks: dict[str, tuple[float, int]] = {}

    def ranks_of(names: tuple[str, ...]) -> list[float]:
        steps = [pipeline.steps[name] for name in ranks]
        return [ranks[step.name][0] for step in steps if step.name in names or GROUP_PREFIX + step.group in names]

    for index, step in enumerate(pipeline.steps.values()):
        if not step.added:
            ranks[step.name] = (index, index)
            continue
        after, before = _neighbours(pipeline, step)
        if after:
            ranks[step.name] = (max(ranks_of(after), default=-1), index)
        else:
            ranks[step.name] = (min(ranks_of(before), default=index) - 0.5, index)
    return ranks


def _neighbours(pipeline: Pipeline, step: Step) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What an added step comes after and before, by its own keys and by its group's."""
    group = pipeline.groups.get(step.group)
    if group is None or step.name not in group.chain:
        return step.after, step.before
    previous_member = group.chain[: group.chain.index(step.name)][-1:]
    return (*step.after, *group.after, *previous_member), (*step.before, *group.before)
