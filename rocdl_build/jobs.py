"""The messages between a build and its workers. They hold content, never a path into the project."""

import re
from typing import Any, Literal

import msgspec

from rocdl_build.errors import Diagnostic
from rocdl_build.spec.formats import ToolchainTable

# The names under which locations refer to the user's file and to its normalised copy.
SOURCE = "<source>"
NORMALISED = "00-input.mlir"


class Job(msgspec.Struct, frozen=True):
    kind: str
    params: dict[str, Any]
    blobs: dict[str, bytes] = {}


class Reply(msgspec.Struct, frozen=True):
    facts: dict[str, Any] = {}
    blobs: dict[str, bytes] = {}
    diagnostics: tuple[Diagnostic, ...] = ()
    seconds: float = 0.0
    # The worker died or ran out of time, so the job is worth a reproducer.
    crashed: bool = False

    @property
    def failed(self) -> bool:
        return any(item.severity == "error" for item in self.diagnostics)


def symbol_place(llvm_output: str) -> str:
    """LLVM knows functions, not lines. A diagnostic whose file is "@name" is placed by that symbol."""
    match = re.search(r"[Ii]n function:? '?@?([\w.$]+)", llvm_output)
    return f"@{match[1]}" if match else ""


class Reproducer(msgspec.Struct, frozen=True):
    """All that `rocdl-build replay` needs to run a crashed job again."""

    job: Job
    toolchain: ToolchainTable
    timeout: float
    version: Literal[1] = 1
