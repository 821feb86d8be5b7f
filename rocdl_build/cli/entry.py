"""Where the `rocdl-build` command starts. A build that a watch takes must not pay for any further import."""

import sys

from rocdl_build.cli.resident.client import hand_over

_INTERRUPTED = 130


def main() -> int:
    try:
        return _build() if sys.argv[1:2] == ["build"] else _run_here()
    except KeyboardInterrupt:
        print("rocdl-build: interrupted", file=sys.stderr)
        return _INTERRUPTED


def _build() -> int:
    if (status := hand_over(sys.argv[1:])) is not None:
        return status
    from rocdl_build.cli.early_start import early_start

    with early_start(sys.argv[1:]) as nursery:
        return _run_here(nursery=nursery)


def _run_here(**more: object) -> int:
    from rocdl_build.cli import main

    return main.main(None, **more)
