"""Gathers what the HTML report shows."""

import base64
import collections
import difflib
import hashlib
import itertools
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jinja2

from rocdl_build.artifacts.figures import FIGURES, worst
from rocdl_build.build.maker import Maker
from rocdl_build.build.outcomes import Outcomes
from rocdl_build.build.run import Build
from rocdl_build.build.test_results import LastResults
from rocdl_build.cli.output import TEMPLATES
from rocdl_build.cli.report_graph import BOX_SIZE, draw_pipeline
from rocdl_build.errors import BuildError
from rocdl_build.graph.kernel import TargetRules
from rocdl_build.outputs.listing import module_listings
from rocdl_build.plan import drawing
from rocdl_build.spec.chips import in_table_order

_MOST_LINES = 3000
_WIDEST_LINE = 400
_SLOWEST_SHOWN = 12


def render_report(build: Build, targets: Sequence[TargetRules], current: Outcomes) -> str:
    plans = {target.plan: target.kernel.pipeline for target in targets}
    drawn = {plan: draw_pipeline(pipeline, plan.stages) for plan, pipeline in plans.items()}
    drawings: list[dict[str, Any]] = []
    for each in drawn.values():
        if each not in drawings:
            drawings.append(each)
    maker = Maker(build.services, current)
    with ThreadPoolExecutor(build.services.threads()) as threads:
        details = list(threads.map(lambda target: _details(build, target, maker), targets))
    rows: dict[str, dict[str, Any]] = {}
    tests = _tests(build, current)
    for number, (target, detail) in enumerate(zip(targets, details, strict=True)):
        detail |= {"id": f"target-{number}", "graph": drawings.index(drawn[target.plan]), "tests": tests[target]}
        rows.setdefault(target.kernel.name, {})[target.id] = detail
    by_stage, slowest = _times(targets, current)
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    script = (TEMPLATES / "report.js").read_text("utf-8")
    return environment.from_string((TEMPLATES / "report.html").read_text("utf-8")).render(
        project=build.project.root.name,
        targets=[target.id for target in in_table_order({target.plan.target for target in targets})],
        rows=rows,
        details=details,
        drawings=drawings,
        box=BOX_SIZE,
        by_stage=by_stage,
        slowest=slowest,
        figures=FIGURES,
        script=script,
        # The page may run this script, and no other.
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _tests(build: Build, current: Outcomes) -> dict[TargetRules, list[dict[str, Any]]]:
    """Each test on the simulator, whether it has run or not; and on the GPU, where it has."""
    last = LastResults(build.folder, build.services.identity_key)
    tests = collections.defaultdict(list)
    for rule in build.graph.tests.values():
        result, is_on_gpu = last.current(rule, current), rule.settings.on == "gpu"
        if result or not is_on_gpu:
            tests[rule.target].append(
                {
                    "name": rule.test.name + (" on the GPU" if is_on_gpu else ""),
                    "status": result.status if result else "not run",
                    "messages": [str(item) for item in result.diagnostics] if result else [],
                }
            )
    return tests


def _times(targets: Sequence[TargetRules], current: Outcomes) -> tuple[list[tuple[str, float]], ...]:
    """Seconds by stage, and those of the slowest tasks."""
    labels: dict[str, str] = {}
    for target in targets:
        labels |= {rule.name: rule.label for rule in target.from_source if current.has(rule)}
        if current.has(target.last):
            labels |= {rule.name: "back end" for rule in target.back_end.codegen_rules(current)}
    seconds = {name: current.by_name[name].seconds for name in labels}
    by_stage: dict[str, float] = collections.defaultdict(float)
    for name, label in labels.items():
        by_stage[label] += seconds[name]
    return sorted(by_stage.items()), sorted(seconds.items(), key=lambda item: -item[1])[:_SLOWEST_SHOWN]


def _lines(text: str) -> list[str]:
    return [line if len(line) <= _WIDEST_LINE else line[:_WIDEST_LINE] + " …" for line in text.splitlines()]


def _shortened(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], f"… {len(lines) - _MOST_LINES} more lines"]


def _details(build: Build, target: TargetRules, maker: Maker) -> dict[str, Any]:
    current = maker.known
    texts = {
        rule.label: _lines((build.folder.path / rule.stage_file).read_text("utf-8", "replace"))
        for rule in target.from_source
        if current.has(rule)
    }
    diffs = [
        (f"{before} → {after}", _shortened(list(difflib.unified_diff(texts[before], texts[after], lineterm=""))[2:]))
        for before, after in itertools.pairwise(texts)
    ]
    compiled = target.back_end.compiled(current) if current.has(target.last) else {}
    ran = target.which_steps_ran(current)
    steps = [
        (stage.label, group, [(action.name, ran[action.name]) for action in actions])
        for stage in target.plan.stages
        for group, actions in drawing.by_group(target.kernel.pipeline, stage)
        if actions[0].name in ran
    ]
    kernels = [kernel for built in compiled.values() for kernel in built.kernels]
    return {
        "kernel": target.kernel.name,
        "target": target.id,
        "kernels": kernels,
        "worst": {name: worst(name, kernels) for name in FIGURES},
        "steps": steps,
        "diffs": diffs,
        "assembly": _assembly(target, maker) if compiled else {},
    }


def _assembly(target: TargetRules, maker: Maker) -> dict[str, list[str]]:
    listings = {}
    for rule in module_listings(target.back_end, "assembly", maker.known):
        try:
            maker.ensure(rule)
            text = maker.read_result(rule, maker.known.result(rule).text).decode("utf-8", "replace")
        except BuildError as error:
            text = str(error)
        listings[rule.module] = _shortened(_lines(re.sub(r"(?s)\t\.amdgpu_metadata.*", "", text)))
    return listings
