"""Builds MLIR into checked AMD GPU code objects. The names in `__all__` are the whole public API."""

from typing import TYPE_CHECKING, Any

from rocdl_build.version import __version__

if TYPE_CHECKING:
    from rocdl_build.api import PlannedStage, Project, compile_string, load_project
    from rocdl_build.build.result import BuildResult
    from rocdl_build.errors import BuildError, ConfigError, Diagnostic

__all__ = [
    "BuildError",
    "BuildResult",
    "ConfigError",
    "Diagnostic",
    "PlannedStage",
    "Project",
    "__version__",
    "compile_string",
    "load_project",
]


def __getattr__(name: str) -> Any:
    # On first use, so that a worker process does not import doit.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from rocdl_build import api, errors

    return getattr(errors, name, None) or getattr(api, name)
