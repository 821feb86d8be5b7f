"""Each row of the op table, in each column: it runs and is right, or it is refused at its line.

ROCDL_TESTS_ROWS, a pattern, narrows the rows by their names, and ROCDL_TESTS_COLUMNS the columns.
"""

import itertools
import json
import os
import re
from dataclasses import dataclass

import pytest
from ops.table import COLUMNS, SUBJECTS, Launcher, rows_of

import rocdl_build


@dataclass
class Unit:
    """One kernel of the project: some rows, for some columns of one wave size."""

    name: str
    rows: list
    columns: list

    @property
    def text(self):
        if self.rows[0].source:
            return self.rows[0].source
        functions = "".join(row.function(f"row{number}") for number, row in enumerate(self.rows))
        return f"gpu.module @kernels {{\n{functions}}}\n"

    @property
    def table(self):
        options = self.rows[0].options | {"wave-size": COLUMNS[self.columns[0]][1]}
        options["output.assembly"] = any(row.instruction and set(self.columns) <= set(row.columns) for row in self.rows)
        settings = {"chips": [COLUMNS[column][0] for column in self.columns], **options}
        return f"[kernel.{self.name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def chosen(variable, items):
    return [item for item in items if re.search(os.environ.get(variable, ""), str(item))]


def build(space, groups):
    """Builds each pair of rows and columns. Gives the units, and the errors by unit and chip."""
    units = []
    for (rows, columns), wave in itertools.product(groups, (32, 64)):
        if of_wave := [column for column in chosen("ROCDL_TESTS_COLUMNS", columns) if COLUMNS[column][1] == wave]:
            units.append(Unit(f"k{len(units)}", rows, of_wave))
    errors = {}
    if units:
        space.project(more="".join(unit.table for unit in units), **{unit.name: unit.text for unit in units})
        done = space.build("-j", "1", status=None)
        assert done.status in (0, 1), done.err
        for item in done.json["diagnostics"]:
            name = os.path.basename(item.get("file", "")).removesuffix(".mlir")
            for unit in units:
                if item["severity"] == "error" and name in (unit.name, ""):
                    for chip in item.get("targets") or [COLUMNS[column][0] for column in unit.columns]:
                        errors.setdefault((unit.name, chip), item)
    return units, errors


def line_of(unit, error):
    return unit.text.splitlines()[error["line"] - 1].strip() if error.get("line") else ""


def run(space, groups):
    units, errors = build(space, groups)
    problems = []
    for unit in units:
        for column in unit.columns:
            chip = COLUMNS[column][0]
            if error := errors.get((unit.name, chip)):
                problems.append(f"{column}: {error['message']}, at: {line_of(unit, error)}")
                continue
            kernels = rocdl_build.load_kernels(space.out, unit.name, chip=chip)
            for number, row in enumerate(unit.rows):
                try:
                    try_row(row, Launcher(kernels, f"row{number}", column), space.hsaco(chip, unit.name))
                except (AssertionError, rocdl_build.KernelFault) as error:
                    problems.append(f"{column}: {row}: {str(error)[:600]}")
    assert not problems, "\n".join(problems)


def try_row(row, launch, code_object):
    assert row.check or row.instruction, "the row checks nothing"
    if row.check:
        row.check(launch)
    if row.instruction:
        # From the listing, since llvm-objdump-22 does not know the newest chips.
        listing = code_object.with_suffix(".s").read_text()
        code = listing.partition(f"\n{launch.function}:")[2].partition(".Lfunc_end")[0]
        assert re.search(row.instruction, code), f"no {row.instruction} in the code"


def built_rows(subject):
    return [row for row in chosen("ROCDL_TESTS_ROWS", rows_of(subject)) if row.columns]


@pytest.mark.parametrize("subject", SUBJECTS)
def test_values_in_every_column(space, subject):
    """Rows share a gpu module where they can, which takes a fraction of the time."""
    shared = {}
    for row in built_rows(subject):
        shared.setdefault(row if row.source else (row.columns, str(row.options)), []).append(row)
    run(space, [(rows, rows[0].columns) for rows in shared.values()])


@pytest.mark.parametrize("subject", SUBJECTS)
def test_each_row_alone(space, subject):
    """A step runs only in a gpu module that needs it, so a row must not lean on its neighbours."""
    rows = [row for row in built_rows(subject) if not row.source]
    run(space, [([row], [row.columns[number % len(row.columns)]]) for number, row in enumerate(rows)])


@pytest.mark.parametrize("subject", SUBJECTS)
def test_refusals(space, subject):
    rows = chosen("ROCDL_TESTS_ROWS", rows_of(subject))
    units, errors = build(space, [([row], [name for name in COLUMNS if name not in row.columns]) for row in rows])
    problems = []
    for unit in units:
        (row,) = unit.rows
        assert row.refusal, f"{row} does not say why it is refused"
        for column in unit.columns:
            error = errors.get((unit.name, COLUMNS[column][0]))
            if error is None:
                problems.append(f"{column}: {row} builds")
            elif not re.search(row.refusal, error["message"]) or re.search("crashed|left unlowered", error["message"]):
                problems.append(f"{column}: {row}: {error['message']}")
            elif not any(name in line_of(unit, error) for name in row.ops.split()):
                problems.append(f"{column}: {row} is refused at: {line_of(unit, error)}")
    assert not problems, "\n".join(problems)
