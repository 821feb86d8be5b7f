"""A project's [test.NAME] tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from rocdl_build.errors import ConfigError, unknown
from rocdl_build.spec.formats import TestTable, listed
from rocdl_build.spec.kernel import is_selected
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.sources import SourceFinder


class Check(msgspec.Struct, frozen=True):
    file: Path
    function: str


class TestSpec(msgspec.Struct, frozen=True):
    name: str
    # The variants that it runs for.
    kernels: tuple[str, ...]
    # Without one, it runs `main` and matches the source's CHECK lines.
    check: Check | None
    # The check file and the inputs.
    files: tuple[Path, ...]
    # Those of them that are not there. That stops this test, and no build.
    missing: Mapping[Path, ConfigError]
    timeout: float
    checks: bool
    step_limit: int | None


def load_test(
    name: str,
    table: TestTable,
    origin: Origin,
    selectors: Mapping[str, Sequence[str]],
    finder: SourceFinder,
    usual_timeout: float,
) -> TestSpec:
    """`selectors` has each variant of the project, with the names that select it."""
    if not name or not name.isprintable():
        raise origin.error(f"{name!r} cannot be a test's name")
    wanted = name if table.kernel is None else table.kernel
    kernels = tuple(kernel for kernel, names in selectors.items() if is_selected(names, wanted))
    if not kernels:
        known = [selector for names in selectors.values() for selector in names]
        finder.missing.append((origin / "kernel").error(unknown("kernel", wanted, known)))
    if table.step_limit is not None and not table.checks:
        raise (origin / "step-limit").error("has no effect with checks = false")
    files: list[Path] = []
    missing: dict[Path, ConfigError] = {}
    check = None
    if table.check is not None:
        file, _, function = table.check.rpartition(":")
        if not (file and function.isidentifier()):
            raise (origin / "check").error(f"expected file.py:function, got '{table.check}'")
        check = Check(finder.path_of(file), function)
        files.append(check.file)
        if not finder.is_there(check.file):
            missing[check.file] = (origin / "check").error(f"there is no file {file}")
    for pattern in listed(table.inputs):
        matches = finder.files(pattern)
        files += matches
        if not matches:
            files.append(finder.path_of(pattern))
            missing[finder.path_of(pattern)] = (origin / "inputs").error(f"'{pattern}' matches no file")
    timeout = usual_timeout if table.timeout is None else table.timeout
    return TestSpec(name, kernels, check, tuple(dict.fromkeys(files)), missing, timeout, table.checks, table.step_limit)
