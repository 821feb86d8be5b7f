"""rocdl-build cmake-dir"""

import argparse

from rocdl_build.spec import shipped


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(arguments: argparse.Namespace) -> int:
    print(shipped.PACKAGE / "cmake")
    return 0
