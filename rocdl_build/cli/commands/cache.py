"""rocdl-build cache"""

import argparse
import re

from rocdl_build.cache.store import LocalStore, default_folder
from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import print_json

_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


def _size(text: str) -> int:
    if not (match := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?(?:([KMGT])I?)?B?", text.upper())):
        raise argparse.ArgumentTypeError(f"expected a size such as 500M or 2G, got '{text}'")
    return int(float(match[1]) * _UNITS[match[2] or ""])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--prune", type=_size, metavar="SIZE", help="drop the least recently used entries down to SIZE")
    shared.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    store = LocalStore(default_folder())
    removed = 0 if arguments.prune is None else store.prune(arguments.prune)
    entries, size = store.usage()
    if arguments.json:
        print_json({"folder": store.folder, "entries": entries, "bytes": size, "removed": removed})
    else:
        pruned = "" if arguments.prune is None else f"; removed {removed}"
        print(f"{store.folder}: {entries} entries, {size / 2**20:.1f} MiB{pruned}")
    return 0
