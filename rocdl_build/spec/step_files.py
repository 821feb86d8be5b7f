"""Finds the program and the `inputs` of a step."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from rocdl_build.files import located, shown
from rocdl_build.programs import NOT_EXECUTABLE, find_program
from rocdl_build.spec.globs import Glob
from rocdl_build.spec.origin import Origin
from rocdl_build.spec.pipeline import Step

# What a wide glob must not pick up: a build folder, which has the first, and Python's by-products.
_STATE_FOLDER = ".rocdl-build"
_BYTECODE_FOLDER = "__pycache__"


class StepFiles(msgspec.Struct, frozen=True, eq=False):
    step: Step
    # Set for a command.
    program: Path | None
    # Both go by the names that the pipeline gives them. A copy travels with the job; the rest are read where they are.
    copied: Mapping[str, Path]
    in_place: Mapping[str, Path]
    globs: tuple[Glob, ...]

    @property
    def by_name(self) -> dict[str, Path]:
        return {**self.in_place, **self.copied}

    def check(self) -> None:
        """Raises ConfigError. No part of planning, since a doit task may be about to write the files."""
        for path in self.by_name.values():
            is_listed = path != self.program and "inputs" in self.step.origins
            origin = self.step.origins["inputs" if is_listed else "command"]
            if path.is_dir():
                raise origin.error(f"{shown(path)} is a folder; for the files in it, end its name with /**")
            if not path.is_file():
                raise origin.error(f"there is no file {shown(path)}")
        if self.program:
            check_executable(self.program, self.step.origins["command"])


def check_executable(program: Path, origin: Origin) -> None:
    """No key has the mode, so a stored result would hide what stops a clean build. Raises ConfigError."""
    if program.is_file() and not os.access(program, os.X_OK):
        raise origin.error(f"{shown(program)} {NOT_EXECUTABLE}")


def find_step_files(step: Step, what: Sequence[str], patterns: Sequence[str]) -> StepFiles:
    """`what` and `patterns` are the step's own, with the target's values filled in."""
    inputs = {name: path for pattern in patterns for name, path in _matches(pattern, step.origins["inputs"])}
    globs = tuple(Glob(pattern, step.origins["inputs"].folder) for pattern in patterns)
    if step.kind != "command":
        in_place = {name: path for name, path in inputs.items() if os.path.isabs(os.path.expanduser(name))}
        copied = {name: path for name, path in inputs.items() if name not in in_place}
        return StepFiles(step, None, copied, in_place, globs)
    origin = step.origins["command"]
    try:
        program = find_program(what[0], origin.folder)
    except LookupError as error:
        raise origin.error(str(error)) from None
    # A script that an interpreter is given, which is the input most easily forgotten.
    for script in what[1:2] if "/" not in what[0] else ():
        if not os.path.isabs(script) and os.path.isfile(origin.folder / script):
            inputs.setdefault(script, located(script, origin.folder))
    # An input can have the name of a program on PATH, and be another file.
    name = what[0] if inputs.get(what[0], program) == program else f"the program {what[0]}"
    return StepFiles(step, program, {}, {name: program} | inputs, globs)


def _matches(pattern: str, origin: Origin) -> Iterator[tuple[str, Path]]:
    literal = located(pattern, origin.folder)
    if literal.is_file() or not glob.has_magic(pattern):
        yield pattern, literal
        return
    names = sorted(glob.glob(os.path.expanduser(pattern), root_dir=origin.folder, recursive=True))
    names = [name for name in names if (origin.folder / name).is_file() and not _is_derived(name, origin.folder)]
    if not names:
        raise origin.error(f"'{pattern}' matches no file")
    yield from ((name, located(origin.folder / name)) for name in names)


def _is_derived(name: str, folder: Path) -> bool:
    folders = Path(name).parents[:-1]
    return any(each.name == _BYTECODE_FOLDER or (folder / each / _STATE_FOLDER).is_dir() for each in folders)
