"""rocdl-build report"""

import argparse
import contextlib

from rocdl_build.build.run import Build
from rocdl_build.build.selection import Selection
from rocdl_build.build.services import RunOptions
from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import print_json
from rocdl_build.cli.report_page import render_report
from rocdl_build.doit.state import read_outcomes
from rocdl_build.errors import ConfigError
from rocdl_build.files import shown, write_atomically
from rocdl_build.spec.project import MANIFEST_FILE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_project(parser)
    shared.add_selection(parser)
    parser.add_argument(
        "-o", "--output", type=shared.path, metavar="FILE", help="default: report.html in the build folder"
    )
    shared.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    project = shared.project_of(arguments)
    if not (project.directory / MANIFEST_FILE).is_file():
        raise ConfigError("there is no build to report on; run `rocdl-build build`", shown(project.directory))
    with contextlib.closing(Build(project, RunOptions(use_remote=False))) as build:
        build.lock()
        targets = Selection(arguments.kernel, arguments.chip).targets(build.graph)
        page = render_report(build, targets, build.standing(read_outcomes(build.folder)).current)
    path = arguments.output or project.directory / "report.html"
    write_atomically(path, page.encode("utf-8", "replace"))
    if arguments.json:
        print_json({"report": shown(path)})
    else:
        print(f"wrote {shown(path)}")
    return 0
