"""rocdl-build schema"""

import argparse

import msgspec

from rocdl_build.cli.output import print_json
from rocdl_build.spec.formats import PipelineFile, ProjectFile

_FORMATS = {"project": ProjectFile, "pipeline": PipelineFile}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("format", choices=list(_FORMATS))


def run(arguments: argparse.Namespace) -> int:
    schema = msgspec.json.schema(_FORMATS[arguments.format])
    print_json({"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema)
    return 0
