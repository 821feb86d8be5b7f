"""Finds the files of a pipeline: those that it extends, and those that each of them includes."""

import functools
from pathlib import Path

from rocdl_build import limits
from rocdl_build.errors import unknown
from rocdl_build.files import located, shown
from rocdl_build.spec import shipped
from rocdl_build.spec.formats import PipelineFile, listed
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.toml_file import read_toml

# A file's includes, and then the file itself.
Generation = list[tuple[PipelineFile, Origin]]


def find_pipeline(name: str, folder: Path, origin: Origin) -> Path:
    if name.endswith(".toml") or "/" in name:
        return _existing(name, folder, origin)
    if name not in shipped.pipeline_names():
        raise origin.error(unknown("pipeline", name, shipped.pipeline_names()))
    return shipped.PIPELINES / f"{name}.toml"


def read_generations(path: Path) -> list[Generation]:
    """One for each file of the `extends` chain, oldest first."""
    paths, chain = [path], [_read(path)]
    while (name := chain[-1][0].extends) is not None:
        origin = chain[-1][1] / "extends"
        parent = find_pipeline(name, paths[-1].parent, origin)
        _check_chain(paths, parent, "extend", origin)
        paths.append(parent)
        chain.append(_read(parent))
    included: set[Path] = set()
    pairs = zip(reversed(paths), reversed(chain), strict=True)
    return [_with_includes(file, origin, [path], included) for path, (file, origin) in pairs]


def _read(path: Path) -> tuple[PipelineFile, Origin]:
    return _read_shipped(path) if shipped.owns(path) else read_toml(path, PipelineFile)


@functools.cache
def _read_shipped(path: Path) -> tuple[PipelineFile, Origin]:
    return read_toml(path, PipelineFile)


def _with_includes(file: PipelineFile, origin: Origin, paths: list[Path], included: set[Path]) -> Generation:
    """A file that is included twice counts once, where it comes first."""
    generation: Generation = []
    for name in listed(file.include):
        path = _existing(name, paths[-1].parent, origin / "include")
        _check_chain(paths, path, "include", origin / "include")
        if path in included:
            continue
        included.add(path)
        fragment, fragment_origin = _read(path)
        if fragment.extends is not None:
            raise (fragment_origin / "extends").error(f"an included file cannot extend; put this in {paths[0].name}")
        generation += _with_includes(fragment, fragment_origin, [*paths, path], included)
    return [*generation, (file, origin)]


def _existing(name: str, folder: Path, origin: Origin) -> Path:
    if not (path := located(name, folder)).is_file():
        raise origin.error(f"there is no pipeline file {shown(path)}")
    return path.resolve()


def _check_chain(paths: list[Path], following: Path, verb: str, origin: Origin) -> None:
    if following in paths:
        cycle = " -> ".join(path.name for path in [*paths[paths.index(following) :], following])
        raise origin.error(f"the files {verb} each other: {cycle}")
    if len(paths) > limits.PIPELINE_DEPTH:
        raise origin.error(f"the chain is over the limit of {limits.PIPELINE_DEPTH} files")
