"""Lays out a pipeline's steps for the report's SVG."""

from collections.abc import Sequence
from typing import Any

from rocdl_build.plan import drawing
from rocdl_build.plan.stages import Stage
from rocdl_build.spec.pipeline import Pipeline

BOX_SIZE = _BOX_WIDTH, _BOX_HEIGHT = 170, 20
_COLUMN, _ROW, _MARGIN = 232, 30, 30
# Room for a group's name above its steps.
_HEADING = 22
_TALLEST = 760


def draw_pipeline(pipeline: Pipeline, stages: Sequence[Stage]) -> dict[str, Any]:
    """Steps run down each column. Each stage starts one, and so does a group that would not fit."""
    boxes: dict[str, dict[str, Any]] = {}
    titles, frames = [], []
    x = _MARGIN - _COLUMN
    for stage in stages:
        x, y = x + _COLUMN, _MARGIN
        titles.append((x, f"{stage.label} (shared)" if stage.shared else stage.label))
        for group, actions in drawing.by_group(pipeline, stage):
            height = len(actions) * _ROW + (_HEADING if group else 0)
            if y > _MARGIN and y + height > _TALLEST:
                x, y = x + _COLUMN, _MARGIN
            if group:
                frames.append(
                    {"name": group, "help": pipeline.groups[group].help, "x": x, "y": y, "height": height - 4}
                )
                y += _HEADING
            for action in actions:
                workaround = pipeline.steps[action.name].workaround
                what = ", ".join(action.what) + (f". A workaround: {workaround}" if workaround else "")
                boxes[action.name] = {
                    "x": x,
                    "y": y,
                    "kind": action.kind,
                    "what": what,
                    "is_workaround": bool(workaround),
                }
                y += _ROW
    return {
        "pipeline": pipeline.name,
        "boxes": boxes,
        "frames": frames,
        "titles": titles,
        "paths": [_path(boxes[start], boxes[end]) for start, end in drawing.edges(pipeline, stages)],
        "size": (x + _COLUMN - _MARGIN, max(box["y"] for box in boxes.values()) + _ROW),
    }


def _path(start: dict[str, Any], end: dict[str, Any]) -> str:
    (x1, y1), (x2, y2) = ((box["x"], box["y"] + _BOX_HEIGHT // 2) for box in (start, end))
    if x1 == x2 and y2 - y1 <= _ROW + _HEADING:
        return f"M{x1 + _BOX_WIDTH * 3 // 4} {start['y'] + _BOX_HEIGHT}V{end['y']}"
    if x1 == x2:
        return f"M{x1} {y1}C{x1 - 28} {y1} {x2 - 28} {y2} {x2} {y2}"
    return f"M{x1 + _BOX_WIDTH} {y1}C{x1 + _BOX_WIDTH + 45} {y1} {x2 - 45} {y2} {x2} {y2}"
