"""rocdl-build plan"""

import argparse
import itertools
import sys
from typing import Any

from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import print_json
from rocdl_build.plan import drawing
from rocdl_build.tasks.drive import Selection, select_ends
from rocdl_build.tasks.engine import RunOptions
from rocdl_build.tasks.session import Session
from rocdl_build.tasks.stage_nodes import StageNode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_project(parser)
    shared.add_selection(parser)
    formats = ["text", "pass-pipeline", "mermaid", "dot"]
    parser.add_argument("--format", choices=formats, default="text", help="each shows the first selected target")
    shared.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    session = Session(shared.project_of(arguments), RunOptions(use_remote=False))
    session.close()
    ends = select_ends(session.graph, Selection(arguments.kernel, arguments.chip))
    last = ends[0]
    if arguments.json:
        print_json({"plans": [_as_data(last) for last in ends]})
    elif arguments.format == "text":
        _print_stages(last)
        if len(ends) > 1:
            print(f"\nThis is 1 of {len(ends)} targets; choose another with --kernel and --chip.")
    elif arguments.format == "pass-pipeline":
        text, left_out = drawing.pass_pipeline(last.plan.stages)
        print(text)
        if left_out:
            print(f"left out, with no mlir-opt equivalent: {', '.join(left_out)}", file=sys.stderr)
    else:
        draw = drawing.mermaid if arguments.format == "mermaid" else drawing.dot
        print(draw(last.root.kernel.pipeline, last.plan.stages))
    return 0


def _as_data(last: StageNode) -> dict[str, Any]:
    text, left_out = drawing.pass_pipeline(last.plan.stages)
    stages = [
        {
            "name": stage.label,
            "shared": stage.shared,
            "steps": [
                {"name": action.name, "nest": action.nest, "does": drawing.describe(action), "needs": action.needs}
                for action in stage.actions
            ],
        }
        for stage in last.plan.stages
    ]
    names = {"kernel": last.root.folder, "target": last.plan.target.id, "pipeline": last.root.kernel.pipeline.name}
    return names | {
        "options": last.plan.values,
        "stages": stages,
        "pass_pipeline": text,
        "without_equivalent": left_out,
    }


def _print_stages(last: StageNode) -> None:
    print(f"{last.root.folder} for {last.plan.target.id}, pipeline {last.root.kernel.pipeline.name}")
    for stage in last.plan.stages:
        print(f"\n{stage.label} ({'shared by all targets' if stage.shared else 'for each target'})")
        for nest, actions in itertools.groupby(stage.actions, key=lambda action: action.nest):
            print(f"  {' > '.join(('builtin.module', *nest))}")
            for action in actions:
                mark = " " if action.kind == "run" else "*"
                condition = f"  (if {', '.join(action.needs)})" if action.needs else ""
                print(f"   {mark}{action.name:<24} {drawing.describe(action)}{condition}")
    text, left_out = drawing.pass_pipeline(last.plan.stages)
    print(
        "\nAs mlir-opt --pass-pipeline" + (", less the steps marked *, which have no equivalent:" if left_out else ":")
    )
    print(text)
