"""How the programs and `inputs` of steps get into a rule, its recipe and its job."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rocdl_build.digests import Digest
from rocdl_build.graph.recipe import Tools
from rocdl_build.graph.rule import Known
from rocdl_build.protocol import Surroundings
from rocdl_build.spec.step_files import StepFiles


def copied(steps: Iterable[StepFiles]) -> tuple[Path, ...]:
    """For Rule.inputs."""
    return tuple(path for files in steps for path in files.copied.values())


def in_place(steps: Iterable[StepFiles]) -> tuple[Path, ...]:
    """For Rule.outside_inputs."""
    return tuple(path for files in steps for path in files.in_place.values())


def digests(steps: Iterable[StepFiles], known: Known) -> dict[str, Digest]:
    """For a recipe, by what `explain` calls each file."""
    return {
        _label(files, name): known.input_digest(path) if name in files.copied else known.outside_digest(path)
        for files in steps
        for name, path in files.by_name.items()
    }


def surroundings(steps: Sequence[StepFiles], content: Mapping[str, Digest], tools: Tools) -> dict[str, Surroundings]:
    """For a job, by step. `content` is what `digests` gave."""
    return {
        files.step.name: Surroundings(
            copies={name: tools.read(content[_label(files, name)]) for name in files.copied},
            in_place={str(path): content[_label(files, name)] for name, path in files.in_place.items()},
            program=str(files.program or ""),
            folder=str(files.step.origins["command"].folder) if files.program else "",
            timeout=tools.timeout,
        )
        for files in steps
    }


def _label(files: StepFiles, name: str) -> str:
    return f"{name} of step '{files.step.name}'"
