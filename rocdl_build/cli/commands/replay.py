"""rocdl-build replay"""

import argparse
from pathlib import Path

import msgspec

from rocdl_build.cli.output import print_diagnostics
from rocdl_build.errors import ConfigError
from rocdl_build.files import read_limited, shown
from rocdl_build.jobs import Reproducer
from rocdl_build.tasks.pool import run_alone

_LARGEST = 2**31


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a reproducer.json that a build left")


def run(arguments: argparse.Namespace) -> int:
    try:
        record = msgspec.json.decode(read_limited(arguments.file, _LARGEST), type=Reproducer)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"not a reproducer that this release can read: {error}", shown(arguments.file)) from None
    reply = run_alone(record.job, record.toolchain, record.timeout)
    print_diagnostics(
        msgspec.structs.replace(item, file=shown(arguments.file), line=0, column=0) for item in reply.diagnostics
    )
    if not reply.failed:
        print("The job succeeded this time.")
    return 1 if reply.failed else 0
