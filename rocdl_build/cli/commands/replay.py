"""rocdl-build replay"""

import argparse

import msgspec

from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import print_diagnostics
from rocdl_build.digests import file_digest
from rocdl_build.errors import ConfigError
from rocdl_build.executors.local import run_alone
from rocdl_build.files import shown
from rocdl_build.protocol import Job, JobFailed, Result
from rocdl_build.reproducer import read_reproducer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=shared.path, metavar="FILE", help="a reproducer.json that a build left")


def run(arguments: argparse.Namespace) -> int:
    record = read_reproducer(arguments.file)
    job: Job[Result] = record.job
    for path, content in job.outside_files.items():
        if file_digest(path) != content:
            message = f"a step of this job needs {shown(path)}, which is missing here or has changed; build again"
            raise ConfigError(message, shown(arguments.file))
    try:
        diagnostics, status = run_alone(job, record.toolchain, record.timeout).warnings, 0
    except JobFailed as error:
        diagnostics, status = error.diagnostics, 1
    file = shown(arguments.file)
    print_diagnostics(msgspec.structs.replace(item, file=file, line=0, column=0) for item in diagnostics)
    if status == 0:
        print("The job succeeded this time.")
    return status
