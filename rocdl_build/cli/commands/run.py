"""rocdl-build run"""

import argparse
import functools
import math
import sys
import tempfile
from pathlib import Path

import msgspec

from rocdl_build.build.result import Listener
from rocdl_build.build.selection import Selection
from rocdl_build.cli import running, standard_input
from rocdl_build.cli.commands import compile as compiling
from rocdl_build.cli.output import is_terminal, print_diagnostics
from rocdl_build.errors import ConfigError
from rocdl_build.executors.local import run_alone
from rocdl_build.files import shown
from rocdl_build.loading import read_runnable
from rocdl_build.protocol import RunSettings, gpu_environment
from rocdl_build.runtime.host import ProgramRun, run_main
from rocdl_build.spec.libraries import mlir_libraries
from rocdl_build.spec.project import ProjectSpec

_DEFAULT_SECONDS = 300
_MOST_SECONDS = 1_000_000


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= _MOST_SECONDS:
        raise argparse.ArgumentTypeError(f"expected seconds, above 0 and at most {_MOST_SECONDS}, got '{text}'")
    return seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    compiling.add_arguments(parser, needs_output=False)
    add = parser.add_argument
    add("--on", choices=("sim", "gpu"), default="sim", help="where kernels run (default: sim)")
    add("--timeout", type=_seconds, default=_DEFAULT_SECONDS, metavar="SECONDS", help="for main (default: %(default)s)")


def run(arguments: argparse.Namespace) -> int:
    if arguments.until:
        raise ConfigError("--until: a program needs every stage to run; use `rocdl-build compile`")
    if arguments.json:
        arguments.json = False  # or this error would be printed there too
        raise ConfigError("--json: standard output is the program's alone; use --summary FILE")
    with tempfile.TemporaryDirectory(prefix="rocdl-build-") as folder, compiling.source_of(arguments) as source:
        project = compiling.project_of(arguments, source, arguments.output or Path(folder))
        if (count := len(project.kernels)) > 1:
            message = f"the file holds {count} inputs between `// -----` lines, and a program is one; split the file"
            raise ConfigError(message, _name_of_source(arguments))
        if len(targets := project.kernels[0].targets) > 1:
            names = ", ".join(target.id for target in targets)
            raise ConfigError(f"--chip: a program runs on one target, and this selects {names}")
        if not _build(project, arguments):
            return 1
        program = _run_built(project, arguments)
    sys.stdout.buffer.write(program.output)
    sys.stdout.flush()
    print_diagnostics(program.diagnostics)
    return 0 if program.ok else 1


def _name_of_source(arguments: argparse.Namespace) -> str:
    return standard_input.NAME if arguments.file == "-" else str(Path(arguments.file))


def _build(project: ProjectSpec, arguments: argparse.Namespace) -> bool:
    """A log gets no progress lines, so that a run with nothing to say says nothing."""
    with running.progress(arguments) as progress:
        listener = progress if is_terminal(sys.stderr) else Listener()
        result = running.build(project, arguments, Selection(), listener)
    print_diagnostics(result.diagnostics)
    running.write_summary(result, arguments, {})
    return result.ok


def _run_built(project: ProjectSpec, arguments: argparse.Namespace) -> ProgramRun:
    (kernel,) = project.kernels
    built = read_runnable(project.directory, kernel.name, kernel.targets[0].id)
    libraries = tuple(map(shown, mlir_libraries(kernel.link)))
    runnable = msgspec.structs.replace(built, source=_name_of_source(arguments), libraries=libraries)
    # The job stops the program itself, and so keeps its output. This limit is for the JIT as well.
    run_job = functools.partial(run_alone, table=project.toolchain.chosen, timeout=arguments.timeout + project.timeout)
    return run_main(runnable, RunSettings(arguments.on, environment=gpu_environment()), run_job, arguments.timeout)
