"""Where the `rocdl-build` command starts. A build that a watch takes must not pay for any further import."""

import sys

from rocdl_build.cli.resident.client import hand_over


def main() -> int:
    if sys.argv[1:2] == ["build"] and (status := hand_over(sys.argv[1:])) is not None:
        return status
    from rocdl_build.cli.main import main as run_here

    return run_here()
