"""The `rocdl-build` command: finds the subcommand, and turns errors into messages and exit statuses."""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence

from rocdl_build.cli import standard_input
from rocdl_build.cli.output import print_diagnostics, print_json
from rocdl_build.errors import TRACEBACK_VARIABLE, Bug, BuildError, ConfigError, Diagnostic, unknown
from rocdl_build.version import __version__

COMMANDS = {
    "init": "write a small project that builds at once",
    "build": "build the project",
    "watch": "build on every save, and take over the project's builds",
    "test": "run the project's tests, on the simulator or on a GPU",
    "compile": "build one file, without a project",
    "run": "build one file and run its `main`, on the simulator or a GPU",
    "resume": "compile an edited stage file from that point on",
    "step": "run one step of a pipeline on a file, and print the IR",
    "plan": "show a target's stages and steps",
    "explain": "say why each task ran or would run",
    "inspect": "list registers, spills, LDS and size by kernel and chip",
    "diff": "compare two manifests",
    "report": "write an HTML page about the build",
    "verify": "check the outputs against a manifest",
    "import": "turn mlir-opt's passes or a RUN: line into a pipeline file",
    "chips": "list the chips",
    "cache": "show or prune the cache",
    "schema": "print the JSON Schema of a TOML format",
    "cmake-dir": "print the folder of the CMake package, for RocdlBuild_DIR",
    "doctor": "find and test-run the toolchain",
    "replay": "run a crashed job again",
}


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="rocdl-build",
        description="Build MLIR into checked AMD GPU code objects.",
        epilog="Exit status: 0 built or passed, 1 a kernel or a test failed, 2 wrong usage or configuration.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    if arguments and not arguments[0].startswith("-") and arguments[0] not in COMMANDS:
        parser.error(unknown("command", arguments[0], COMMANDS))
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        if arguments and arguments[0] in COMMANDS and arguments[0] != name:
            continue
        # No abbreviations: a later flag would break the scripts that use them.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if list(arguments[:1]) == [name]:  # only the chosen command's imports are paid for
            file = "import_" if name == "import" else name.replace("-", "_")
            module = importlib.import_module(f"rocdl_build.cli.commands.{file}")
            module.add_arguments(command)
            command.add_argument("--traceback", action="store_true", help="show where an internal error happened")
            command.set_defaults(run=module.run)
            if hasattr(module, "arranged"):
                arguments = [name, *module.arranged(arguments[1:])]
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None, **more: object) -> int:
    """The command gets `more` among its parsed arguments."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115 - it is None if the caller closed it
        setattr(sys, name, stream)
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # imports and task graphs make many objects and next to no garbage
    try:
        return _run(list(sys.argv[1:] if arguments is None else arguments), **more)
    finally:
        gc.freeze()  # spares the collection at exit


def _run(words: Sequence[str], **more: object) -> int:
    try:
        options = parse(words)
    except Exception as error:
        return _failed(error, as_json=False)
    vars(options).update(more)
    return reported(options.run, options)


def reported(run: Callable[[argparse.Namespace], int], options: argparse.Namespace) -> int:
    """Runs a command, and gives its exit status."""
    if options.traceback:
        os.environ[TRACEBACK_VARIABLE] = "1"
    try:
        status = int(run(options))
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        return _failed(error, getattr(options, "json", False))


def explained(error: Exception) -> tuple[int, list[Diagnostic]]:
    """The exit status and the messages."""
    if isinstance(error, ConfigError):
        return 2, [error.diagnostic]
    if isinstance(error, BuildError):
        return 1, list(error.diagnostics)
    if isinstance(error, OSError):
        return 2, [Diagnostic("error", error.strerror or str(error), str(error.filename or ""))]
    return 1, [Bug.of(error).diagnostic()]


def _failed(error: Exception, as_json: bool) -> int:
    status, diagnostics = explained(error)
    diagnostics = list(standard_input.renamed(diagnostics))
    print_diagnostics(diagnostics)
    if as_json:
        print_json({"ok": False, "diagnostics": diagnostics})
    return status
