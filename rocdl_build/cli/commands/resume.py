"""rocdl-build resume"""

import argparse
import dataclasses
import os
from pathlib import Path

from rocdl_build.cli import arguments as shared
from rocdl_build.cli import running
from rocdl_build.errors import ConfigError
from rocdl_build.files import shown
from rocdl_build.tasks.drive import Selection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a stage file in the project's build folder")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="where outputs go")
    shared.add_project(parser)
    running.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    project = shared.project_of(arguments)
    file, output = Path(os.path.abspath(arguments.file)), Path(os.path.abspath(arguments.output))
    if output == project.directory:
        raise ConfigError("the build folder holds only what the sources give; choose another one", shown(output))
    for kernel in project.kernels:
        home = project.directory / kernel.name
        if targets := tuple(target for target in kernel.targets if file.parent in (home, home / target.folder)):
            edited = dataclasses.replace(kernel, source=file, targets=targets, after=file.stem)
            project = dataclasses.replace(project, kernels=(edited,), directory=output, owns_directory=False)
            return running.run_build(project, arguments, Selection(until=arguments.until))
    raise ConfigError("not a stage file of this project; for any other file use `compile --after`", shown(file))
