"""Starts workers ahead of a build that will most likely need them. A wrong guess costs only time."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from rocdl_build.artifacts.layout import TASKS_FILE
from rocdl_build.build.services import RunOptions
from rocdl_build.cache.store import LAYOUT, default_folder
from rocdl_build.errors import ConfigError
from rocdl_build.spec.project import ProjectSpec

if TYPE_CHECKING:
    from rocdl_build.executors.nursery import Nursery

# One edited kernel seldom keeps more of them busy.
_MOST_WORKERS = 8


@contextlib.contextmanager
def head_start(project: ProjectSpec, options: RunOptions, nursery: "Nursery | None" = None) -> Iterator[RunOptions]:
    """Gives the options to build with. `nursery` is one that the caller started, and has not assigned."""
    if options.cluster or not _expects_jobs(project, options):
        yield options
        return
    from rocdl_build.executors.spares import Spares

    with contextlib.closing(Spares(nursery)) as spares:
        with contextlib.suppress(ConfigError):  # the build reports it, if it does need a worker
            spares.fill(project.toolchain, "", workers_for_an_edit(options))
        yield msgspec.structs.replace(options, spares=spares)


def workers_for_an_edit(options: RunOptions) -> int:
    cores = len(os.sched_getaffinity(0))
    return min(options.jobs or cores, cores, _MOST_WORKERS)


def _expects_jobs(project: ProjectSpec, options: RunOptions) -> bool:
    """If a source is newer than the last build, or there is nothing that a result could come from."""
    if not options.use_cache:
        return True
    try:
        last_build = os.stat(project.directory / TASKS_FILE).st_mtime
    except OSError:
        has_remote = options.remote or project.cache.remote or os.environ.get("ROCDL_BUILD_REMOTE_CACHE")
        return not (has_remote or os.path.isdir((options.cache or default_folder()) / LAYOUT))
    with contextlib.suppress(OSError):
        return any(os.stat(each.source).st_mtime > last_build for each in project.kernels if each.generator is None)
    return False
