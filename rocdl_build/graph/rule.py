"""A rule: one task of the build, as a value."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol

import msgspec

from rocdl_build.artifacts.manifest import KernelRecord
from rocdl_build.digests import Digest
from rocdl_build.errors import Diagnostic
from rocdl_build.graph.recipe import R, Recipe
from rocdl_build.protocol import R_co

Read = Callable[[Digest], bytes]


class Known(Protocol):
    """What a build has found out so far. Asking compiles nothing."""

    # For the manifest, by kernel: those that need not be worked out again.
    records: dict[str, KernelRecord]

    def has(self, rule: "AnyRule") -> bool: ...
    def result(self, rule: "Rule[R]") -> R: ...
    def files(self, rule: "AnyRule") -> dict[str, Digest]: ...
    def input_digest(self, path: Path) -> Digest: ...
    def outside_digest(self, path: Path) -> Digest: ...
    def read_input(self, path: Path) -> bytes: ...
    def can_read(self, path: Path) -> bool: ...


class Rule(msgspec.Struct, Generic[R_co], frozen=True, eq=False, kw_only=True):
    """Wherever a method takes `known`, that has the rule's ancestors and what they and it spawn."""

    # What `doit list` says of all such tasks.
    summary: ClassVar[str] = ""
    # If not, neither its success nor its failure changes the build folder.
    writes_files: ClassVar[bool] = True

    # Its task's name, which identifies it.
    name: str
    # Below the build folder.
    folder: str
    parents: tuple["AnyRule", ...]
    # The user's files that it reads.
    inputs: tuple[Path, ...] = ()
    # A program that it runs, and the files that the program reads. They can be of any size, and we only digest them.
    outside_inputs: tuple[Path, ...] = ()
    # Set if it is for one target alone.
    target_id: str = ""

    def recipe(self, known: Known) -> Recipe[R_co]:
        raise NotImplementedError

    def check_inputs(self) -> None:
        """Raises ConfigError for a missing file that only a task of a dodo.py could have written."""

    def files(self, result: Any, known: Known) -> dict[str, Digest]:
        """What it writes, given its own result, by path below the build folder."""
        return {}

    def targets(self, modules: Sequence[str]) -> list[str]:
        """The files that can be foretold from the names of the kernel's gpu modules."""
        return []

    def depends_on(self, file: str) -> bool:
        """Whether a file that a parent writes stands for something that this rule uses."""
        return ".passes/" not in file

    @property
    def spawns(self) -> bool:
        return False

    def spawn(self, known: Known) -> Sequence["AnyRule"]:
        """Further rules to run before this one, which only its parents' results can name."""
        return ()

    def review(self, known: Known) -> Iterable[Diagnostic]:
        """Findings that depend on parts of the recipe outside its key."""
        return ()

    def locate(self, diagnostics: Iterable[Diagnostic], known: Known, read: Read) -> list[Diagnostic]:
        """Turns places in cached IR into places in the source as it is now."""
        return list(diagnostics)

    @property
    def back_end_run(self) -> tuple[str, str] | None:
        """The target's folder and the gpu module, if making this takes a run of LLVM's back end."""
        return None


AnyRule = Rule[Any]


def task_name(group: str, name: str) -> str:
    """doit reads `=` as a variable and `*` as a wildcard."""
    return f"{group}:" + name.replace("%", "%25").replace("=", "%3D").replace("*", "%2A")
