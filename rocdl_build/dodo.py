"""`from rocdl_build.dodo import *` in a dodo.py gives doit the tasks of the project file beside it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rocdl_build.cli.output import print_diagnostics
from rocdl_build.cli.progress import WaitListener
from rocdl_build.doit.project import DoitProject
from rocdl_build.spec.project import PROJECT_FILE

__all__ = ["DOIT_CONFIG", "task_rocdl_build"]

# doit has made the dodo.py's folder the working one.
_project = DoitProject(Path.cwd() / PROJECT_FILE, WaitListener(), print_diagnostics)

DOIT_CONFIG = _project.config()


def task_rocdl_build() -> Iterator[Any]:
    yield from _project.tasks()
