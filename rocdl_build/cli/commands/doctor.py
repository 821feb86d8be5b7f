"""rocdl-build doctor"""

import argparse
import platform
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from rocdl_build.build.selection import Selection
from rocdl_build.build.services import RunOptions
from rocdl_build.cache.store import default_folder
from rocdl_build.cli import arguments as shared
from rocdl_build.cli.output import TEMPLATES, print_json
from rocdl_build.doit.runner import run_build
from rocdl_build.errors import ConfigError
from rocdl_build.spec.formats import ProjectFile
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.project import PROJECT_FILE, find_project_file, single_file_project
from rocdl_build.spec.toml_file import read_toml
from rocdl_build.spec.toolchain import REINSTALL, Toolchain, find_toolchain

# Whether it passed, what was checked, and what was found or how to mend it.
Check = tuple[bool, str, str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-C", "--project", type=shared.path, metavar="PATH", help="check this project's toolchain")
    shared.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    checks = list(_checks(arguments.project))
    ok = all(passed for passed, _, _ in checks)
    if arguments.json:
        print_json({"ok": ok, "checks": [dict(zip(("ok", "name", "detail"), check, strict=True)) for check in checks]})
    else:
        print("\n".join(f"{'ok' if passed else 'FAILED':<7}{name:<17} {detail}" for passed, name, detail in checks))
    return 0 if ok else 2


def _checks(project: Path | None) -> Iterator[Check]:
    machine = f"{platform.system()} {platform.machine()}"
    is_supported = machine == "Linux x86_64"
    yield (
        is_supported,
        "platform",
        machine + ("" if is_supported else "; the compiler wheels exist for Linux x86-64 only"),
    )
    try:
        default_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=default_folder()):
            yield True, "cache", str(default_folder())
    except OSError as error:
        yield (
            False,
            "cache",
            f"{default_folder()}: {error.strerror}; set ROCDL_BUILD_CACHE to a folder you can write to",
        )
    try:
        toolchain = _toolchain(project)
        yield True, "bindings", f"{toolchain.bindings} in {toolchain.bindings_folder}"
        yield True, "linker", toolchain.linker
        yield True, "device libraries", toolchain.device_libs
        yield _test_run(toolchain)
    except ConfigError as error:
        yield False, "toolchain", str(error)


def _toolchain(project: Path | None) -> Toolchain:
    try:
        path = find_project_file(project)
    except ConfigError:
        if project is not None:
            raise
        return find_toolchain(ProjectFile().toolchain, Path.cwd(), Origin(None))
    file, origin = read_toml(path, ProjectFile)
    return find_toolchain(file.toolchain, path.parent, origin / "toolchain")


def _test_run(toolchain: Toolchain) -> Check:
    """The kernel calls the device library, so one build tries every part."""
    chip = read_toml(TEMPLATES / PROJECT_FILE, ProjectFile)[0].build.chips[0]
    with tempfile.TemporaryDirectory(prefix="rocdl-build-") as scratch:
        project = single_file_project(TEMPLATES / "fill.mlir", [chip], Path(scratch, "build"))
        options = RunOptions(jobs=1, cache=Path(scratch, "cache"), use_remote=False)
        result = run_build(msgspec.structs.replace(project, toolchain=toolchain), options, Selection())
    if result.ok:
        return True, "test build", f"compiled, linked and checked a kernel for {chip}"
    causes = "; ".join(item.message for item in result.diagnostics)
    return False, "test build", f"{causes}. Remove any [toolchain] table; for the default toolchain, {REINSTALL}"
