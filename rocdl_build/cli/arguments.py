"""Flags that several commands share."""

import argparse
import os
import re
from pathlib import Path

from rocdl_build.spec.project import MANIFEST_FILE, ProjectSpec, find_project_file, load_project


def _assignment(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not (name and sign):
        raise argparse.ArgumentTypeError(f"expected OPTION=VALUE, got '{text}'")
    if text.encode("utf-8", "replace").decode() != text:
        raise argparse.ArgumentTypeError(f"{text!r} is not UTF-8")
    return name, value


def path(text: str) -> Path:
    """A shell leaves the `~` in `--output=~/out` as it is."""
    return Path(os.path.expanduser(text))


def positive(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,3}", text):
        raise argparse.ArgumentTypeError(f"expected a number from 1 to 9999, got '{text}'")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 1 to N, such as 2/4; got '{text}'")
    return int(match[1]), int(match[2])


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_set(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set", action="append", default=[], type=_assignment, metavar="OPTION=VALUE", help="set an option"
    )


def add_project(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-C", "--project", type=path, metavar="PATH", help="the project file or its folder")
    add_set(parser)


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kernel", action="append", default=[], metavar="NAME", help="only this kernel")
    parser.add_argument("--chip", action="append", default=[], metavar="NAME", help="only this chip or family")


def add_shard(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--shard", type=_shard, metavar="I/N", help="only the Ith of N parts of the matrix")


def project_of(arguments: argparse.Namespace) -> ProjectSpec:
    return load_project(find_project_file(arguments.project), dict(arguments.set))


def manifest_path(given: Path) -> Path:
    return given / MANIFEST_FILE if given.is_dir() else given
