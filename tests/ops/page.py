"""Writes the manual's page from the op table: `PYTHONPATH=tests python -m ops.page > docs/ops.md`."""

from ops.table import COLUMNS, DIALECTS, all_rows

HEAD = """# Ops on each chip family

The tests build each row below for each column. Where a row names the column, its values are checked on
[the simulator](running.md#the-simulator). In every other column, the test is that it is refused at its line.
"Instruction only" marks what the simulator cannot run: there, the test finds the instruction in the assembly.
[Lowering](lowering.md) says what the ops become. `tests/ops/page.py` writes this page from those tests.

| Column | Chip | Wave size |
|---|---|---|"""


def where(row):
    lacking = [name for name in COLUMNS if name not in row.columns]
    if not row.columns:
        return "Refused"
    if len(lacking) >= len(row.columns):
        text = ", ".join(row.columns)
    else:
        text = f"All but {', '.join(lacking)}" if lacking else "All"
    return text if row.check else f"{text}; instruction only"


def page():
    lines = [HEAD, *(f"| {name} | {chip} | {wave} |" for name, (chip, wave) in COLUMNS.items())]
    for dialect in DIALECTS:
        lines += [f"\n## {dialect}\n", "| Op | Form | Builds for |", "|---|---|---|"]
        rows = [row for row in all_rows() if row.ops.startswith(f"{dialect}.")]
        for row in sorted(rows, key=lambda row: row.ops.split()[0]):
            names = ", ".join(f"`{name.removeprefix(f'{dialect}.')}`" for name in row.ops.split())
            form = row.form.replace("<", "&lt;").replace("|", "\\|")
            lines.append(f"| {names} | {form} | {where(row)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(page(), end="")
