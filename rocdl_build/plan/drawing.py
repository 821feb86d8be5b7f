"""A target's plan as a graph and as mlir-opt text."""

import itertools
import shlex
from collections.abc import Iterator, Sequence

import networkx as nx

from rocdl_build.plan.action import Action
from rocdl_build.plan.order import step_graph
from rocdl_build.plan.pass_text import nested
from rocdl_build.plan.stages import Stage
from rocdl_build.spec.pipeline import Pipeline


def edges(pipeline: Pipeline, stages: Sequence[Stage]) -> list[tuple[str, str]]:
    """The constraints between the steps that run, with those that go through skipped steps."""
    running = [action.name for stage in stages for action in stage.actions]
    reduced = nx.transitive_reduction(nx.transitive_closure_dag(step_graph(pipeline)).subgraph(running))
    return sorted(reduced.edges, key=lambda edge: (running.index(edge[0]), running.index(edge[1])))


def by_group(pipeline: Pipeline, stage: Stage) -> Iterator[tuple[str, list[Action]]]:
    """Neighbours that are in one group, or in none."""
    for group, actions in itertools.groupby(stage.actions, key=lambda action: pipeline.steps[action.name].group):
        yield group, list(actions)


def mermaid(pipeline: Pipeline, stages: Sequence[Stage]) -> str:
    ids = {name: f"s{number}" for number, name in enumerate(pipeline.steps)}
    lines = ["flowchart TD"]
    for stage in stages:
        lines.append(f'  subgraph stage{stage.number}["{stage.label}"]')
        for number, (group, actions) in enumerate(by_group(pipeline, stage)):
            nodes = [f'    {ids[action.name]}["{action.name}"]' for action in actions]
            opening = f'    subgraph stage{stage.number}group{number}["{group}"]'
            lines += [opening, *(f"  {node}" for node in nodes), "    end"] if group else nodes
        lines.append("  end")
    return "\n".join([*lines, *(f"  {ids[start]} --> {ids[end]}" for start, end in edges(pipeline, stages))])


def dot(pipeline: Pipeline, stages: Sequence[Stage]) -> str:
    lines = ["digraph pipeline {", "  node [shape=box];"]
    for stage in stages:
        lines.append(f'  subgraph cluster_{stage.number} {{ label="{stage.label}";')
        for number, (group, actions) in enumerate(by_group(pipeline, stage)):
            nodes = [f'    "{action.name}";' for action in actions]
            opening = f'    subgraph cluster_{stage.number}_{number} {{ label="{group}";'
            lines += [opening, *(f"  {node}" for node in nodes), "    }"] if group else nodes
        lines.append("  }")
    return "\n".join([*lines, *(f'  "{start}" -> "{end}";' for start, end in edges(pipeline, stages)), "}"])


def pass_pipeline(stages: Sequence[Stage]) -> tuple[str, list[str]]:
    """The text for `mlir-opt --pass-pipeline`, and the steps that it has to leave out."""
    actions = [action for stage in stages for action in stage.actions]
    text = nested((action.nest, action.text) for action in actions if action.kind == "run")
    return text, [action.name for action in actions if action.kind != "run"]


def describe(action: Action) -> str:
    if action.kind == "command":
        return f"command {shlex.join(action.what)}"
    return action.text if action.kind == "run" else f"{action.kind} {', '.join(action.what)}"
