"""rocdl-build inspect"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from rocdl_build.artifacts import bundle
from rocdl_build.artifacts.code_object import read_code_object
from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import print_json, print_table
from rocdl_build.errors import ConfigError
from rocdl_build.files import read_limited, shown

_COLUMNS = (
    "file",
    "name",
    "target",
    "wave_size",
    "vgprs",
    "agprs",
    "sgprs",
    "spills",
    "scratch",
    "lds",
    "code_size",
    "file_size",
)
_LARGEST = 2**32


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", type=shared.path, nargs="*", metavar="PATH", help="code objects, bundles or folders")
    shared.add_project(parser)
    shared.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    files = []
    for path in arguments.paths or [shared.project_of(arguments).directory]:
        found = sorted(path.rglob("*.hsaco")) if path.is_dir() else [path]
        if not found:
            raise ConfigError("the folder has no code objects; build first", shown(path))
        files += found
    rows = [row for file in files for row in _rows(file)]
    if arguments.json:
        print_json({"kernels": rows})
    else:
        headings = [{"name": "kernel"}.get(column, column.replace("_", " ")) for column in _COLUMNS]
        print_table(headings, [[_cell(row, column) for column in _COLUMNS] for row in rows])
    return 0


def _cell(row: dict[str, Any], column: str) -> Any:
    return "unbounded" if column == "scratch" and row["unbounded_stack"] else row[column]


def _rows(file: Path) -> Iterator[dict[str, Any]]:
    data = read_limited(file, _LARGEST)
    try:
        is_bundle = data.startswith((bundle.MAGIC, bundle.COMPRESSED_MAGIC))
        for content in [v for k, v in bundle.read_bundle(data).items() if "amdgcn" in k] if is_bundle else [data]:
            code_object = read_code_object(content)
            about = {"file": shown(file), "target": code_object.target, "file_size": len(content)}
            yield from (about | msgspec.to_builtins(kernel) for kernel in code_object.kernels)
    except ValueError as error:
        raise ConfigError(str(error), shown(file)) from None
