"""rocdl-build import"""

import argparse
import re
import sys

import tomli_w

from rocdl_build.cli import arguments as shared
from rocdl_build.errors import ConfigError, unknown
from rocdl_build.executors.local import run_alone
from rocdl_build.files import shown, write_atomically
from rocdl_build.plan.importing import pipeline_tables
from rocdl_build.plan.pass_text import PassCall, parse_passes, pass_text
from rocdl_build.protocol import ExpandJob, JobFailed
from rocdl_build.spec import shipped
from rocdl_build.spec.formats import BuildTable, ToolchainTable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("passes", metavar="PASSES", help="the text of --pass-pipeline, or - for standard input")
    parser.add_argument("-o", "--output", type=shared.path, metavar="FILE", help="default: standard output")


def run(arguments: argparse.Namespace) -> int:
    if arguments.output and arguments.output.exists():
        raise ConfigError("the file exists; choose another name, or remove it", shown(arguments.output))
    text = sys.stdin.read() if arguments.passes == "-" else arguments.passes
    text = re.sub(r"^--?pass-pipeline[= ]\s*", "", text.replace("\\\n", " ").strip())
    try:
        calls = parse_passes(text[1:-1] if text[:1] + text[-1:] in ('""', "''") else text)
        if not calls:
            raise ValueError("there is no pass in it")
        tables, notes = pipeline_tables(_expanded(calls))
    except ValueError as error:
        raise ConfigError(f"cannot import the pipeline: {error}") from None
    if arguments.output:
        write_atomically(arguments.output, tomli_w.dumps(tables).encode())
    else:
        print(tomli_w.dumps(tables), end="")
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    return 0


def _expanded(calls: list[PassCall]) -> list[PassCall]:
    """Replaces each name that stands for a whole pipeline by its passes, so that the back end shows."""
    texts = [pass_text(call.name, {key: value for key, value in call.options.items() if value}) for call in calls]
    try:
        reply = run_alone(ExpandJob(tuple(texts)), ToolchainTable(), BuildTable().timeout)
    except JobFailed as error:
        if error.failure.cause == "bug":
            raise
        raise ValueError(error.diagnostics[0].message) from None
    expanded = []
    for call, expansion in zip(calls, reply.result.expansions, strict=True):
        if "registered pass" in expansion.refusal:
            raise ValueError(unknown("pass", call.name, shipped.table("data/names")["passes"]))
        if expansion.refusal:
            raise ValueError(" ".join(expansion.refusal.split()))
        parts = parse_passes(expansion.passes, call.nest)
        expanded += [call] if [part.name for part in parts] == [call.name] else parts
    return expanded
