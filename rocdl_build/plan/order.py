"""Puts a pipeline's steps in one order, whatever the target."""

import networkx as nx

from rocdl_build.spec.pipeline import Pipeline


def step_graph(pipeline: Pipeline) -> "nx.DiGraph[str]":
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(pipeline.steps)
    for step in pipeline.steps.values():
        graph.add_edges_from((earlier, step.name) for earlier in step.after)
        graph.add_edges_from((step.name, later) for later in step.before)
    return graph


def order_steps(pipeline: Pipeline) -> list[str]:
    """Orders every step, skipped or not, so that constraints through a skipped step still hold."""
    graph = step_graph(pipeline)
    if not nx.is_directed_acyclic_graph(graph):
        # Blame the step declared last, and give the shortest cycle through it: the user's own edit.
        tangled = {name for group in nx.strongly_connected_components(graph) if len(group) > 1 for name in group}
        culprit = [name for name in pipeline.steps if name in tangled or graph.has_edge(name, name)][-1]
        ways = [nx.shortest_path(graph, n, culprit) for n in graph[culprit] if nx.has_path(graph, n, culprit)]
        cycle = " -> ".join([culprit, *min(ways, key=len)])
        raise pipeline.steps[culprit].origins[""].error(f"the steps form a cycle: {cycle}")
    ranks = _ranks(pipeline)
    return list(nx.lexicographical_topological_sort(graph, key=ranks.__getitem__))


def _ranks(pipeline: Pipeline) -> dict[str, tuple[float, int]]:
    """Ties go to file order. An added step ranks beside the step that it names, not at the end."""
    ranks: dict[str, tuple[float, int]] = {}
    for index, step in enumerate(pipeline.steps.values()):
        earlier = [ranks[name][0] for name in step.after if name in ranks]
        later = [ranks[name][0] for name in step.before if name in ranks]
        if not step.added:
            ranks[step.name] = (index, index)
        elif step.after:
            ranks[step.name] = (max(earlier, default=-1), index)
        else:
            ranks[step.name] = (min(later, default=index) - 0.5, index)
    return ranks
