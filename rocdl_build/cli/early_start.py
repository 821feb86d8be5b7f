"""After an edit, starts a worker for `build` before most of the program is imported or the project is loaded.

It looks only at `[build]`. The build finds out what there really is to do, so a wrong guess costs only time.
"""

import contextlib
import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rocdl_build.artifacts.layout import TASKS_FILE
from rocdl_build.cli.resident.client import PROJECT_FILE, guess_project_folder
from rocdl_build.errors import ConfigError
from rocdl_build.spec.formats import BuildTable, ProjectFile, listed
from rocdl_build.spec.toml_file import read_toml
from rocdl_build.spec.toolchain import find_toolchain

if TYPE_CHECKING:
    from rocdl_build.executors.spares import Spares


@contextlib.contextmanager
def early_start(arguments: list[str]) -> Iterator["Spares | None"]:
    spares = None
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ConfigError, OSError, ValueError):
            root = Path(guess_project_folder(arguments)).resolve()
            file, origin = read_toml(root / PROJECT_FILE, ProjectFile)
            if _has_newer_source(file.build, root):
                from rocdl_build.executors.spares import Spares

                spares = stack.enter_context(contextlib.closing(Spares()))
                spares.fill(find_toolchain(file.toolchain, root, origin), "", 1)
        yield spares


def _has_newer_source(build: BuildTable, root: Path) -> bool:
    last_build = os.stat(root / build.directory / TASKS_FILE).st_mtime
    names = (name for pattern in listed(build.sources) for name in glob.iglob(pattern, root_dir=root, recursive=True))
    return any(os.stat(os.path.join(root, name)).st_mtime > last_build for name in names)
