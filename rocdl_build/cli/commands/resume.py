"""rocdl-build resume"""

import argparse

import msgspec

from rocdl_build.build.selection import Selection
from rocdl_build.cli import arguments as shared
from rocdl_build.cli import running
from rocdl_build.errors import ConfigError
from rocdl_build.files import located, shown
from rocdl_build.plan.cuts import STEP_PREFIX


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=shared.path, metavar="FILE", help="a stage file or dump in the build folder")
    parser.add_argument("-o", "--output", type=shared.path, required=True, metavar="DIR", help="where outputs go")
    shared.add_project(parser)
    running.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    project = shared.project_of(arguments)
    file, output = located(arguments.file), located(arguments.output)
    if output.resolve() == project.directory.resolve():
        raise ConfigError("the build folder holds only what the sources give; choose another one", shown(output))
    folder, after = file.parent.resolve(), file.stem
    if folder.suffix == ".passes":
        # A dump's name is its number and its step's.
        folder, after = folder.parent, STEP_PREFIX + after.partition("-")[2]
    for kernel in project.kernels:
        home = project.directory.resolve() / kernel.name
        if targets := tuple(each for each in kernel.targets if folder in (home, home / each.folder)):
            own = msgspec.structs.replace(kernel.for_target(targets[0]), generator=None, others={})
            edited = msgspec.structs.replace(own, source=file, targets=targets, after=after, part=None)
            project = msgspec.structs.replace(
                project, kernels=(edited,), tests=(), directory=output, owns_directory=False
            )
            return running.run_build(project, arguments, Selection(until=arguments.until))
    raise ConfigError("not a stage file of this project; for any other file use `compile --after`", shown(file))
