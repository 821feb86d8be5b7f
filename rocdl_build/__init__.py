"""Builds MLIR into checked AMD GPU code objects. The names in `__all__` are the whole public API."""

from rocdl_build.version import __version__

# Not from `typing`, whose import would be a tenth of a build that a watch takes.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rocdl_build.api import PlannedStage, Project, compile_string, load_project, warm_workers
    from rocdl_build.build.result import BuildResult
    from rocdl_build.errors import BuildError, ConfigError, Diagnostic, KernelFault
    from rocdl_build.loading import load_kernels
    from rocdl_build.runtime.kernels import Kernels

__all__ = [
    "BuildError",
    "BuildResult",
    "ConfigError",
    "Diagnostic",
    "KernelFault",
    "Kernels",
    "PlannedStage",
    "Project",
    "__version__",
    "compile_string",
    "load_kernels",
    "load_project",
    "warm_workers",
]


_HOMES = {
    "errors": ("BuildError", "ConfigError", "Diagnostic", "KernelFault"),
    "api": ("BuildResult", "PlannedStage", "Project", "compile_string", "load_project", "warm_workers"),
    "loading": ("Kernels", "load_kernels"),
}


def __getattr__(name: str) -> "Any":
    import importlib

    # On first use, so that a worker process does not import doit, nor a build NumPy.
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
