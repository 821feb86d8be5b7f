"""After an edit, starts the workers' nursery for `build` before the rest of the program is imported.

It looks only at `[build]`, unchecked. The build finds out what there really is to do, so a wrong guess costs only time.
"""

import contextlib
import glob
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import tomli

from rocdl_build.artifacts.layout import TASKS_FILE
from rocdl_build.cli.resident.client import PROJECT_FILE, guess_project_folder
from rocdl_build.spec.shipped import DEFAULT_DIRECTORY

if TYPE_CHECKING:
    from rocdl_build.executors.nursery import Nursery


@contextlib.contextmanager
def early_start(arguments: list[str]) -> Iterator["Nursery | None"]:
    nursery = None
    with contextlib.suppress(Exception):  # the build reports whatever is wrong with the project file or the machine
        if _has_newer_source(guess_project_folder(arguments)):
            from rocdl_build.executors.nursery import Nursery, inherited_environment

            nursery = Nursery(inherited_environment())
    try:
        yield nursery
    finally:
        if nursery:
            nursery.stop()


def _has_newer_source(root: str) -> bool:
    if not os.path.isfile(project_file := os.path.join(root, PROJECT_FILE)):
        return False
    with open(project_file, "rb") as file:
        build = tomli.load(file)["build"]
    last_build = os.stat(os.path.join(root, build.get("directory", DEFAULT_DIRECTORY), TASKS_FILE)).st_mtime
    patterns = [build["sources"]] if isinstance(build["sources"], str) else build["sources"]
    names = (name for pattern in patterns for name in glob.iglob(pattern, root_dir=root, recursive=True))
    return any(os.stat(os.path.join(root, name)).st_mtime > last_build for name in names)
