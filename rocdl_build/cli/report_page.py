"""Gathers what the HTML report shows."""

import collections
import difflib
import itertools
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jinja2

from rocdl_build.cli.output import TEMPLATES
from rocdl_build.plan import drawing
from rocdl_build.plan.matrix import TargetPlan
from rocdl_build.spec.chips import in_table_order
from rocdl_build.spec.pipeline import Pipeline
from rocdl_build.tasks.graph import chain_of
from rocdl_build.tasks.node import Node
from rocdl_build.tasks.release_nodes import binary_of
from rocdl_build.tasks.session import Session
from rocdl_build.tasks.stage_nodes import StageNode

_MOST_LINES = 3000
_WIDEST_LINE = 400
_SLOWEST_SHOWN = 12
_BOX_WIDTH, _BOX_HEIGHT, _COLUMN, _ROW, _ROWS_PER_COLUMN = 170, 20, 232, 30, 23


def render_report(session: Session, ends: Sequence[StageNode], current: set[Node]) -> str:
    graphs: dict[TargetPlan, int] = {}
    drawings: list[dict[str, Any]] = []
    for last in ends:
        if last.plan not in graphs:
            drawn = _graph(last.root.kernel.pipeline, last.plan)
            drawings += [drawn] * (drawn not in drawings)
            graphs[last.plan] = drawings.index(drawn)
    with ThreadPoolExecutor(session.engine.threads) as threads:
        details = list(threads.map(lambda last: _details(session, last, current), ends))
    rows: dict[str, dict[str, Any]] = {}
    for number, (last, detail) in enumerate(zip(ends, details, strict=True)):
        detail |= {"id": f"target-{number}", "graph": graphs[last.plan]}
        rows.setdefault(last.root.folder, {})[last.plan.target.id] = detail
    timed = {node for last in ends for node in (last.root, *chain_of(last)) if node in current}
    by_stage: dict[str, float] = collections.defaultdict(float)
    for node in timed:
        by_stage[_label(node)] += node.outcome.seconds
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    return environment.from_string((TEMPLATES / "report.html").read_text("utf-8")).render(
        project=session.project.root.name,
        targets=[target.id for target in in_table_order({last.plan.target for last in ends})],
        rows=rows,
        details=details,
        drawings=drawings,
        box=(_BOX_WIDTH, _BOX_HEIGHT),
        by_stage=sorted(by_stage.items()),
        slowest=sorted(((node.name, node.outcome.seconds) for node in timed), key=lambda item: -item[1])[
            :_SLOWEST_SHOWN
        ],
    )


def _label(node: Node) -> str:
    return node.stage.label if isinstance(node, StageNode) else "00-input"


def _lines(text: str) -> list[str]:
    return [line if len(line) <= _WIDEST_LINE else line[:_WIDEST_LINE] + " …" for line in text.splitlines()]


def _shortened(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], f"… {len(lines) - _MOST_LINES} more lines"]


def _details(session: Session, last: StageNode, current: set[Node]) -> dict[str, Any]:
    nodes = [node for node in (last.root, *reversed(list(chain_of(last)))) if node in current]
    texts = [_lines((session.folder.path / node.targets(())[0]).read_text("utf-8", "replace")) for node in nodes]
    diffs = [
        (f"{_label(before)} → {_label(after)}", _shortened(list(difflib.unified_diff(old, new, lineterm=""))[2:]))
        for (before, old), (after, new) in itertools.pairwise(zip(nodes, texts, strict=True))
    ]
    kernels, assembly = [], {}
    for module, built in binary_of(last).outcome.facts["built"].items() if last in current else ():
        kernels += built["kernels"]
        listing = binary_of(last).codegen(module, "assembly").blobs.get("object", b"").decode("utf-8", "replace")
        assembly[module] = _shortened(_lines(re.sub(r"(?s)\t\.amdgpu_metadata.*", "", listing)))
    return {
        "kernel": last.root.folder,
        "target": last.plan.target.id,
        "kernels": kernels,
        "diffs": diffs,
        "assembly": assembly,
    }


def _graph(pipeline: Pipeline, plan: TargetPlan) -> dict[str, Any]:
    """Steps run down each column, and a long stage takes several."""
    boxes: dict[str, dict[str, Any]] = {}
    titles, column = [], 0
    for stage in plan.stages:
        titles.append((column * _COLUMN + 30, f"{stage.label}{' (shared)' * stage.shared}"))
        for number, action in enumerate(stage.actions):
            x, y = (column + number // _ROWS_PER_COLUMN) * _COLUMN + 30, number % _ROWS_PER_COLUMN * _ROW + 30
            boxes[action.name] = {"x": x, "y": y, "kind": action.kind, "what": ", ".join(action.what)}
        column += -(-len(stage.actions) // _ROWS_PER_COLUMN)
    paths = [_path(boxes[start], boxes[end]) for start, end in drawing.edges(pipeline, plan.stages)]
    height = max(box["y"] for box in boxes.values()) + _ROW
    return {
        "pipeline": pipeline.name,
        "boxes": boxes,
        "titles": titles,
        "paths": paths,
        "size": (column * _COLUMN, height),
    }


def _path(start: dict[str, Any], end: dict[str, Any]) -> str:
    (x1, y1), (x2, y2) = ((box["x"], box["y"] + _BOX_HEIGHT // 2) for box in (start, end))
    if x1 == x2 and y2 - y1 == _ROW:
        return f"M{x1 + _BOX_WIDTH // 2} {start['y'] + _BOX_HEIGHT}V{end['y']}"
    if x1 == x2:
        return f"M{x1} {y1}C{x1 - 28} {y1} {x2 - 28} {y2} {x2} {y2}"
    return f"M{x1 + _BOX_WIDTH} {y1}C{x1 + _BOX_WIDTH + 45} {y1} {x2 - 45} {y2} {x2} {y2}"
