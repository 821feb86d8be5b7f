"""`from rocdl_build.dodo import *` in a dodo.py gives doit the tasks of the project file beside it."""

import atexit
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rocdl_build.cli.doit_reporter import DoitListener, reporter_for
from rocdl_build.errors import ConfigError
from rocdl_build.spec.project import PROJECT_FILE, load_project
from rocdl_build.tasks import state
from rocdl_build.tasks.doit_tasks import make_tasks
from rocdl_build.tasks.engine import RunOptions
from rocdl_build.tasks.graph import gpu_modules
from rocdl_build.tasks.node import Node
from rocdl_build.tasks.session import Session

__all__ = ["DOIT_CONFIG", "task_rocdl_build"]


def _open_session() -> Session:
    # doit has made the dodo.py's folder the working one. The lock must be ours before it opens its state file.
    try:
        session = Session(load_project(Path.cwd() / PROJECT_FILE), RunOptions(), DoitListener())
        atexit.register(session.close)
        session.lock()
    except ConfigError as error:
        print(error, file=sys.stderr)
        raise SystemExit(2) from None
    return session


_session = _open_session()

DOIT_CONFIG = {
    "backend": "json",
    "codec_cls": state.CheckedCodec,
    "continue": True,
    "dep_file": str(_session.state_file),
    "par_type": "thread",
    "reporter": reporter_for(_session),
}


def task_rocdl_build() -> Iterator[Any]:
    # Code objects are named after gpu modules, which only the compiler, or its last result, can name.
    _session.current_nodes()
    graph, folder = _session.graph, os.path.relpath(_session.folder.path)
    files: dict[Node, list[str]] = {graph.manifest: graph.manifest.targets(())}
    with ThreadPoolExecutor(_session.engine.threads) as threads:
        kernels = graph.by_kernel.values()
        for nodes, modules in zip(kernels, threads.map(gpu_modules, kernels), strict=True):
            files |= {node: node.targets(modules) for node in nodes}
    targets = {node: [os.path.join(folder, name) for name in names] for node, names in files.items()}
    yield from make_tasks(_session, targets)
