"""rocdl-build step"""

import argparse
import contextlib
import sys
from pathlib import Path

import msgspec

from rocdl_build.build.one_step import run_one_step
from rocdl_build.build.services import RunOptions, Services
from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import print_diagnostics
from rocdl_build.errors import ConfigError
from rocdl_build.spec.formats import OutputTable
from rocdl_build.spec.project import single_file_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("step", metavar="STEP", help="a step's name, or group:NAME")
    add("file", type=shared.path, metavar="FILE", help="MLIR text or bytecode")
    add("--chip", required=True, metavar="NAME", help="the one target whose facts the step gets")
    add("--pipeline", metavar="NAME", help="a shipped pipeline or a .toml file (default: rocdl)")
    shared.add_set(parser)


def run(arguments: argparse.Namespace) -> int:
    project = single_file_project(
        arguments.file, [arguments.chip], Path(), arguments.pipeline, dict(arguments.set), OutputTable(bundle=False)
    )
    if (count := len(project.kernels[0].targets)) > 1:
        raise ConfigError(f"--chip: '{arguments.chip}' selects {count} targets; name one")
    with contextlib.closing(Services(project, RunOptions(jobs=1, use_remote=False))) as services:
        parts = [msgspec.structs.replace(project, kernels=(kernel,)) for kernel in project.kernels]
        results = [run_one_step(part, arguments.step, services) for part in parts]
    print_diagnostics([warning for _, warnings in results for warning in warnings])
    sys.stdout.buffer.write(b"// -----\n".join(text for text, _ in results))
    return 0
