"""Finds and reads the data that ships with the tool."""

import functools
from pathlib import Path
from typing import Any

import tomli

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the folder inside the package; a checkout keeps it beside the package.
PIPELINES = PACKAGE / "pipelines" if (PACKAGE / "pipelines").is_dir() else PACKAGE.parent / "pipelines"
REWRITES = PACKAGE / "rewrites"
# Where outputs go, below a project's folder.
DEFAULT_DIRECTORY = "build"


@functools.cache
def table(name: str) -> dict[str, Any]:
    return tomli.loads((PIPELINES / f"{name}.toml").read_text(encoding="utf-8"))


def mlir_facts() -> dict[str, Any]:
    return table("data/mlir")


def pipeline_names() -> list[str]:
    return sorted(path.stem for path in PIPELINES.glob("*.toml") if path.stem != "chips")


@functools.cache
def rewrite_names() -> list[str]:
    return sorted(path.stem.replace("_", "-") for path in REWRITES.glob("[!_]*.py"))


def usual_rewrite_names() -> list[str]:
    """Those that the default pipeline's fragments mention. Searching their text is much quicker than loading them."""
    fragments = (PIPELINES / mlir_facts()["default-pipeline"]).glob("*.toml")
    text = "".join(path.read_text(encoding="utf-8") for path in fragments)
    return [name for name in rewrite_names() if f'"{name}"' in text]


@functools.cache
def op_names() -> list[str]:
    return [f"{dialect}.{name}" for dialect, names in table("data/ops").items() for name in names.split()]


def owns(file: Path | None) -> bool:
    return file is not None and str(file).startswith(f"{PIPELINES}/")
