"""rocdl-build init"""

import argparse
from pathlib import Path

from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import TEMPLATES
from rocdl_build.errors import ConfigError
from rocdl_build.files import shown, write_atomically
from rocdl_build.spec.project import PROJECT_FILE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=shared.path, nargs="?", default=Path(), metavar="DIR", help="default: here")


def run(arguments: argparse.Namespace) -> int:
    folder = arguments.folder
    if (folder / PROJECT_FILE).exists():
        raise ConfigError("there is a project here already", shown(folder / PROJECT_FILE))
    files = {
        PROJECT_FILE: (TEMPLATES / PROJECT_FILE).read_bytes(),
        "kernels/fill.mlir": (TEMPLATES / "fill.mlir").read_bytes(),
        "checks.py": (TEMPLATES / "checks.py.in").read_bytes(),
        "dodo.py": b"from rocdl_build.dodo import *\n",
        ".gitignore": b"build/\n",
    }
    for name, data in files.items():
        if (folder / name).exists():
            print(f"kept  {shown(folder / name)}")
        else:
            write_atomically(folder / name, data)
            print(f"wrote {shown(folder / name)}")
    where = "" if folder == Path() else f" -C {shown(folder)}"
    print(f"next: rocdl-build build{where}, then rocdl-build test{where}")
    return 0
