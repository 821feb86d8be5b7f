"""rocdl-build diff"""

import argparse
import re
from collections.abc import Iterator, Sequence

from rocdl_build.artifacts.comparison import Change, Tolerance, compare, have_common_function, lacks
from rocdl_build.artifacts.figures import FIGURES
from rocdl_build.artifacts.manifest import read_manifest
from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import counted, print_diagnostics, print_json
from rocdl_build.cli.tables import print_markdown_table, print_table
from rocdl_build.errors import ConfigError, Diagnostic, unknown
from rocdl_build.files import shown

_HEADINGS = ("kernel", "function", "target", "change")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=shared.path, metavar="OLD", help="a manifest or a build folder")
    parser.add_argument("new", type=shared.path, metavar="NEW", help="the same, after the change")
    parser.add_argument(
        "--fail-on",
        action="extend",
        default=[],
        type=lambda text: list(map(_figure, text.split(","))),
        metavar="FIGURES",
        help=f"exit with 1 if one of these got worse: {', '.join(FIGURES)}",
    )
    parser.add_argument(
        "--tolerance",
        action="extend",
        default=[],
        type=lambda text: list(map(_tolerance, text.split(","))),
        metavar="[FIGURE=]N[%]",
        help="how much worse they may get, such as 5%% or vgprs=8",
    )
    parser.add_argument("--markdown", action="store_true", help="print the result as Markdown")
    shared.add_json(parser)


def _figure(text: str) -> str:
    name = text.strip().replace("-", "_")
    if name not in FIGURES:
        raise argparse.ArgumentTypeError(unknown("figure", text.strip(), FIGURES))
    return name


def _tolerance(text: str) -> tuple[str | None, Tolerance]:
    match = re.fullmatch(r"\s*(?:(.*)=)?\s*([0-9]{1,9}(?:\.[0-9]+)?)\s*(%?)\s*", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected a number, a percentage or FIGURE=either, got '{text}'")
    return None if match[1] is None else _figure(match[1]), Tolerance(float(match[2]), bool(match[3]))


def _gate(arguments: argparse.Namespace) -> dict[str, Tolerance]:
    tolerances = dict(arguments.tolerance)
    for name in tolerances:
        if not arguments.fail_on or name not in (None, *arguments.fail_on):
            raise ConfigError(f"--tolerance has no effect without --fail-on {name or 'FIGURES'}")
    return {name: tolerances.get(name, tolerances.get(None, Tolerance())) for name in arguments.fail_on}


def run(arguments: argparse.Namespace) -> int:
    if arguments.markdown and arguments.json:
        raise ConfigError("--markdown and --json exclude each other")
    gate, paths = _gate(arguments), [shared.manifest_path(path) for path in (arguments.old, arguments.new)]
    old, new = map(read_manifest, paths)
    if gate and not have_common_function(old, new):
        message = (
            f"it has no kernel function and target in common with {shown(paths[0])}, so --fail-on can check nothing"
        )
        raise ConfigError(message, shown(paths[1]))
    print_diagnostics(
        Diagnostic("warning", f"this manifest has no {name}, so --fail-on cannot check that", shown(path))
        for path, manifest in zip(paths, (old, new), strict=True)
        for name in gate
        if lacks(manifest, name)
    )
    changes = list(compare(old, new, gate))
    toolchain = [part for part, value in new.toolchain.items() if old.toolchain.get(part) != value]
    is_ok = not any(change.worse for change in changes)
    if arguments.json:
        print_json({"changes": changes, "toolchain": toolchain, "ok": is_ok})
    else:
        _print(changes, toolchain, list(gate), arguments.markdown)
    return 0 if is_ok else 1


def _print(changes: Sequence[Change], toolchain: Sequence[str], gated: Sequence[str], as_markdown: bool) -> None:
    compared = sorted((change for change in changes if change.status != "skipped"), key=lambda each: not each.worse)
    rows = [[change.kernel, change.function, change.target, _summary(change)] for change in compared]
    if not rows:
        print("No code object changed.")
    elif as_markdown:
        print_markdown_table(_HEADINGS, rows)
    else:
        print_table(_HEADINGS, rows)
    for line in _verdicts(changes, toolchain, gated):
        print(f"\n{line}" if as_markdown else line)


def _verdicts(changes: Sequence[Change], toolchain: Sequence[str], gated: Sequence[str]) -> Iterator[str]:
    if toolchain:
        yield f"The toolchain changed: {', '.join(toolchain)}."
    if skipped := {(change.kernel, change.target) for change in changes if change.status == "skipped"}:
        chips = ", ".join(sorted({target for _, target in skipped}))
        yield f"Not compared, since a build was partial or failed: {counted(len(skipped), 'target')} on {chips}."
    if worse := [name for name in gated if any(name in change.worse for change in changes)]:
        yield f"Failed: {', '.join(worse)} got worse."
    elif gated:
        yield f"Passed: {', '.join(gated)}."


def _summary(change: Change) -> str:
    if change.status != "changed":
        return change.status
    parts = [
        f"{name} {was} → {now}{' (fails)' if name in change.worse else ''}"
        for name, (was, now) in change.figures.items()
        if isinstance(was, int)
    ]
    if "arguments" in change.figures:
        parts.append("other arguments")
    return ", ".join(parts) or "other code, the same figures"
