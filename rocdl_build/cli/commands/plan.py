"""rocdl-build plan"""

import argparse
import contextlib
import itertools
import sys
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from rocdl_build.build.outcomes import Outcomes
from rocdl_build.build.run import Build
from rocdl_build.build.selection import Selection
from rocdl_build.build.services import RunOptions
from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import print_json
from rocdl_build.doit.state import read_outcomes
from rocdl_build.errors import ConfigError
from rocdl_build.graph.kernel import TargetRules
from rocdl_build.plan import drawing
from rocdl_build.plan.action import Action
from rocdl_build.plan.pass_text import TOP
from rocdl_build.spec.formats import OutputTable
from rocdl_build.spec.pipeline import Step
from rocdl_build.spec.project import ProjectSpec, find_project_file, load_project, single_file_project

_VERDICTS = {True: "ran", False: "skipped", None: ""}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_project(parser)
    shared.add_selection(parser)
    parser.add_argument("--pipeline", metavar="NAME", help="show this one instead; with --chip it needs no project")
    formats = ["text", "pass-pipeline", "mermaid", "dot"]
    parser.add_argument("--format", choices=formats, default="text", help="each shows the first selected target")
    shared.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="rocdl-build-") as scratch:
        if arguments.pipeline is None:
            project, selection = shared.project_of(arguments), Selection(arguments.kernel, arguments.chip)
        else:
            project, selection = _with_other_pipeline(arguments, Path(scratch)), Selection(arguments.kernel)
        with contextlib.closing(Build(project, RunOptions(use_remote=False))) as build:
            targets = selection.targets(build.graph)
            current = build.standing(read_outcomes(build.folder)).current
    first = targets[0]
    if arguments.json:
        print_json({"plans": [_as_data(target, current) for target in targets]})
    elif arguments.format == "text":
        _print_stages(first, current)
        if len(targets) > 1:
            print(f"\nThis is 1 of {len(targets)} targets; choose another with --kernel and --chip.")
    elif arguments.format == "pass-pipeline":
        text, left_out = drawing.pass_pipeline(first.plan.stages)
        print(text)
        if left_out:
            print(f"left out, with no mlir-opt equivalent: {', '.join(left_out)}", file=sys.stderr)
    else:
        draw = drawing.mermaid if arguments.format == "mermaid" else drawing.dot
        print(draw(first.kernel.pipeline, first.plan.stages))
    return 0


def _with_other_pipeline(arguments: argparse.Namespace, scratch: Path) -> ProjectSpec:
    """The project's kernels and settings if there is one, and else an empty source. `--chip` can name any chip."""
    project = _project_if_any(arguments)
    (source := scratch / "source.mlir").touch()
    chips = arguments.chip or ([project.kernels[0].targets[0].id] if project else [])
    if not chips:
        raise ConfigError("--pipeline: there is no project here, so name a target with --chip")
    output = OutputTable(bundle=False)
    alone = single_file_project(source, chips, scratch / "build", arguments.pipeline, dict(arguments.set), output)
    if project is None:
        return alone
    (model,) = alone.kernels
    kernels = tuple(
        msgspec.structs.replace(
            kernel,
            pipeline=model.pipeline,
            targets=model.targets if arguments.chip else kernel.targets,
            layers=(*kernel.layers, *model.layers),
            outputs=model.outputs,
            others={
                target: msgspec.structs.replace(own, pipeline=model.pipeline) for target, own in kernel.others.items()
            },
        )
        for kernel in project.kernels
    )
    return msgspec.structs.replace(project, kernels=kernels, pipelines=alone.pipelines, tests=())


def _project_if_any(arguments: argparse.Namespace) -> ProjectSpec | None:
    try:
        file = find_project_file(arguments.project)
    except ConfigError:
        if arguments.project or arguments.kernel:
            raise
        return None
    return load_project(file)


def _as_data(target: TargetRules, current: Outcomes) -> dict[str, Any]:
    pipeline, ran = target.kernel.pipeline, target.which_steps_ran(current)

    def step(action: Action) -> dict[str, Any]:
        return {
            "name": action.name,
            "group": pipeline.steps[action.name].group,
            "nest": action.nest,
            "does": drawing.describe(action),
            "needs": action.needs,
            "workaround": pipeline.steps[action.name].workaround,
            "ran": ran.get(action.name),
        }

    text, left_out = drawing.pass_pipeline(target.plan.stages)
    return {
        "kernel": target.kernel.name,
        "target": target.id,
        "pipeline": pipeline.name,
        "options": target.plan.values,
        "stages": [
            {"name": stage.label, "shared": stage.shared, "steps": list(map(step, stage.actions))}
            for stage in target.plan.stages
        ],
        "pass_pipeline": text,
        "without_equivalent": left_out,
    }


def _print_stages(target: TargetRules, current: Outcomes) -> None:
    pipeline, ran = target.kernel.pipeline, target.which_steps_ran(current)
    print(f"{target.kernel.name} for {target.id}, pipeline {pipeline.name}")
    for stage in target.plan.stages:
        print(f"\n{stage.label} ({'shared by all targets' if stage.shared else 'for each target'})")
        for group, members in drawing.by_group(pipeline, stage):
            print(f"  group:{group}  {pipeline.groups[group].help}".rstrip() if group else "  in no group")
            for nest, actions in itertools.groupby(members, key=lambda action: action.nest):
                print(f"    {' > '.join((TOP, *nest))}")
                for action in actions:
                    verdict = f"{_VERDICTS[ran.get(action.name)]:<8}" if ran else ""
                    print(f"     {verdict}{_step_line(action, pipeline.steps[action.name])}")
    text, left_out = drawing.pass_pipeline(target.plan.stages)
    exception = ", less the steps marked *, which have no equivalent" if left_out else ""
    print(f"\nAs mlir-opt --pass-pipeline{exception}:\n{text}")


def _step_line(action: Action, step: Step) -> str:
    mark = " " if action.kind == "run" else "*"
    condition = f"  (if {', '.join(action.needs)})" if action.needs else ""
    workaround = "  [workaround]" if step.workaround else ""
    return f"{mark}{action.name:<24} {drawing.describe(action)}{condition}{workaround}"
