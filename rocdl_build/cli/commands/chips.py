"""rocdl-build chips"""

import argparse

from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import print_json
from rocdl_build.cli.tables import print_table
from rocdl_build.spec.chips import chip_table, select_targets
from rocdl_build.spec.origin import Origin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="list only what these select")
    shared.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    chips = list(chip_table().values())
    if arguments.names:
        chips = list(dict.fromkeys(target.chip for target in select_targets(arguments.names, Origin(None))))
    if arguments.json:
        print_json({"chips": chips})
        return 0
    rows = [
        [
            chip.name,
            " ".join(chip.family),
            " ".join(map(str, chip.wave_sizes)),
            " ".join(chip.switches),
            chip.lds_bytes // 1024,
            chip.generic,
            " ".join(chip.products),
        ]
        for chip in chips
    ]
    print_table(["chip", "families", "waves", "switches", "LDS KiB", "generic", "products"], rows)
    return 0
