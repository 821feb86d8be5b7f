"""rocdl-build inspect"""

import argparse
import collections
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from rocdl_build.artifacts.inventory import Entry, take_inventory
from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import print_json
from rocdl_build.cli.tables import print_narrow_table
from rocdl_build.errors import ConfigError
from rocdl_build.files import shown

# These columns are left out of a table in which they are all 0.
_RARE = ("agprs", "scratch")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", type=shared.path, nargs="*", metavar="PATH", help="code objects, bundles or folders")
    shared.add_project(parser)
    shared.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    paths = arguments.paths or [shared.project_of(arguments).directory]
    entries = take_inventory([file for path in paths for file in _files(path)])
    if arguments.json:
        print_json({"kernels": list(map(_record, entries))})
        return 0
    tables = collections.defaultdict(list)
    for entry in entries:
        tables[_title(entry)].append(entry)
    for number, (title, members) in enumerate(tables.items()):
        if number:
            print()
        _print(title, sorted(members, key=lambda entry: entry.rank or 0))
    return 0


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if found := sorted(path.rglob("*.hsaco")) or sorted(path.rglob("*.hipfb")):
        return found
    raise ConfigError("the folder has no code objects; build first", shown(path))


def _record(entry: Entry) -> dict[str, Any]:
    about = {"file": shown(entry.file), "target": entry.target, "file_size": entry.size}
    figures: dict[str, Any] = msgspec.to_builtins(entry.info)
    return about | figures | {"variant_of": entry.variant_of, "rank": entry.rank}


def _title(entry: Entry) -> str:
    if entry.variant_of is not None:
        return f"{entry.variant_of} on {entry.target}, best first"
    place = f"{entry.folder.name} @{entry.file.stem}::" if entry.folder else f"{shown(entry.file)} "
    return f"{place}@{entry.info.name}"


def _print(title: str, entries: Sequence[Entry]) -> None:
    has_several = max(collections.Counter(entry.folder for entry in entries).values()) > 1
    rows = [_label(entry, has_several) | _figures(entry) for entry in entries]
    headings = [name for name in rows[0] if name not in _RARE or any(row[name] for row in rows)]
    print_narrow_table(title, headings, [[row[name] for name in headings] for row in rows])


def _label(entry: Entry, names_function: bool) -> dict[str, object]:
    if entry.folder is None or entry.variant_of is None:
        return {"target": entry.target}
    label = f"{entry.rank}. {entry.folder.name.removeprefix(entry.variant_of + '.')}"
    if names_function:
        label += (
            f" @{entry.info.name}" if entry.file.stem == entry.info.name else f" @{entry.file.stem}::@{entry.info.name}"
        )
    return {"variant": label}


def _figures(entry: Entry) -> dict[str, object]:
    info = entry.info
    return {
        "wave": info.wave_size,
        "occupancy": info.occupancy or "?",
        "limit": info.occupancy_limit or "?",
        "vgprs": info.vgprs,
        "agprs": info.agprs,
        "sgprs": info.sgprs,
        "spills": info.spills,
        "scratch": "unbounded" if info.unbounded_stack else info.scratch,
        "lds": info.lds,
        "code": info.code_size,
    }
