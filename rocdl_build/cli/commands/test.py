"""rocdl-build test"""

import argparse

from rocdl_build.build.selection import Selection
from rocdl_build.build.test_results import TestResult
from rocdl_build.cli import arguments as shared
from rocdl_build.cli import running
from rocdl_build.cli.junit import junit_xml
from rocdl_build.cli.output import print_diagnostics
from rocdl_build.cli.tables import print_table
from rocdl_build.doit.testing import run_tests
from rocdl_build.errors import ConfigError
from rocdl_build.files import write_atomically
from rocdl_build.spec.chips import in_table_order
from rocdl_build.spec.project import ProjectSpec

_CELLS = {"passed": "passed", "failed": "FAILED", "not-built": "NOT BUILT", "skipped": "skipped"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--on", choices=["sim", "gpu"], default="sim", help="the simulator (default), or this machine's GPU")
    add("--junit", type=shared.path, metavar="FILE", help="write the results as JUnit XML")
    shared.add_project(parser)
    shared.add_selection(parser)
    shared.add_shard(parser)
    running.add_arguments(parser, can_stop_early=False)


def run(arguments: argparse.Namespace) -> int:
    if arguments.on == "gpu" and arguments.cluster:
        raise ConfigError("--on gpu tests on this machine's GPU, so it cannot be used with --cluster")
    project = shared.project_of(arguments)
    selection = Selection((*arguments.kernel,), (*arguments.chip,), arguments.shard)
    with running.progress(arguments) as listener:
        built, results = run_tests(project, running.options_of(arguments), selection, arguments.on, listener)
    print_diagnostics(built.diagnostics)
    if arguments.junit:
        write_atomically(arguments.junit, junit_xml(results))
    running.write_summary(built, arguments, {"tests": results})
    if not arguments.json:
        _print_matrix(project, results)
        print(f"{tally(results)} on the {'GPU' if arguments.on == 'gpu' else 'simulator'} ({built.seconds:.1f} s)")
    return 0 if built.ok else 1


def _print_matrix(project: ProjectSpec, results: list[TestResult]) -> None:
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for result in results:
        rows.setdefault((result.kernel, result.test), {})[result.target] = _CELLS[result.status]
    tested = {result.target for result in results}
    targets = {target for kernel in project.kernels for target in kernel.targets if target.id in tested}
    columns = [target.id for target in in_table_order(targets)]
    if rows:
        table = [[*names, *(cells.get(column, "-") for column in columns)] for names, cells in sorted(rows.items())]
        print_table(["kernel", "test", *columns], table)


def tally(results: list[TestResult]) -> str:
    if not results:
        return "this shard has no test to run"
    parts = []
    for status, word in _CELLS.items():
        if matching := [result for result in results if result.status == status]:
            cached = sum(result.cached for result in matching)
            parts.append(f"{len(matching)} {word.lower()}" + (f" ({cached} cached)" if cached else ""))
    return ", ".join(parts)
