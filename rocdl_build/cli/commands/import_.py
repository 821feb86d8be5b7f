"""rocdl-build import"""

import argparse
import itertools
import os
import re
import shlex
import sys
from collections.abc import Sequence

import tomli_w

from rocdl_build import limits
from rocdl_build.cli import arguments as shared
from rocdl_build.cli import standard_input
from rocdl_build.errors import ConfigError, unknown
from rocdl_build.executors.local import run_alone
from rocdl_build.files import decode_text, read_text, shown, write_atomically
from rocdl_build.plan.command_text import read_passes
from rocdl_build.plan.importing import modernised, pipeline_tables
from rocdl_build.plan.pass_text import PassCall, parse_passes, pass_text
from rocdl_build.protocol import ExpandJob, JobFailed
from rocdl_build.spec import shipped
from rocdl_build.spec.formats import BuildTable, ToolchainTable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    forms = "--pass-pipeline text, mlir-opt's flags, a RUN: line, a file that has one, or - for standard input"
    parser.add_argument("passes", nargs="+", metavar="PASSES", help=forms)
    parser.add_argument("-o", "--output", type=shared.path, metavar="FILE", help="default: standard output")


def arranged(words: Sequence[str]) -> list[str]:
    """Puts our own flags first, and the rest after `--`, since a pass can look like a flag."""
    own: list[str] = []
    passes: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            passes += rest
        elif word in ("-o", "--output"):
            own += [word, *itertools.islice(rest, 1)]
        elif re.fullmatch(r"-h|--help|--traceback|(--output|-o)=.*|-o[^\s=]*[./][^\s=]*", word):
            own.append(word)
        else:
            passes.append(word)
    return [*own, "--", *passes] if passes else own


def run(arguments: argparse.Namespace) -> int:
    if arguments.output and arguments.output.exists():
        raise ConfigError("the file exists; choose another name, or remove it", shown(arguments.output))
    try:
        calls, left_out = read_passes(_text(arguments.passes))
        if not calls:
            raise ValueError("; ".join(["there is no pass in it", *left_out]))
        calls, replaced = modernised(calls)
        tables, departures = pipeline_tables(_expanded(calls))
    except ValueError as error:
        raise ConfigError(f"cannot import the pipeline: {error}") from None
    if arguments.output:
        write_atomically(arguments.output, tomli_w.dumps(tables).encode())
    else:
        print(tomli_w.dumps(tables), end="")
    for note in (*left_out, *replaced, *departures):
        print(f"note: {note}", file=sys.stderr)
    return 0


def _text(words: Sequence[str]) -> str:
    if len(words) > 1:
        return shlex.join(words)
    (word,) = words
    if word == "-":
        return decode_text(standard_input.read(), standard_input.NAME)
    if not (re.fullmatch(r"(?!-)[^\s({]*\.mlir", word) or ("." in word and os.path.isfile(word))):
        # One flag, whose quotes the shell has taken off.
        flag = re.fullmatch(r"(--?[\w-]+=)([\w-]+=(?!.*\s[-|]).*)", word)
        return flag[1] + shlex.quote(flag[2]) if flag else word
    text = read_text(shared.path(word), limits.SOURCE_BYTES)
    if word.endswith(".mlir") and "RUN:" not in text:
        raise ConfigError("cannot import the pipeline: the file has no RUN: line", word)
    return text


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
        # As mlir-opt nests a flag.
        nest = call.nest or ((expansion.anchor,) if expansion.anchor else ())
        parts = parse_passes(expansion.passes, nest)
        expanded += [call._replace(nest=nest)] if [part.name for part in parts] == [call.name] else parts
    return expanded
