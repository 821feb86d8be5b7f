"""What a build did."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rocdl_build.errors import Diagnostic

Status = Literal["built", "cached", "up-to-date", "failed", "blocked"]
SUCCESSES: tuple[Status, ...] = ("built", "cached", "up-to-date")


@dataclass(frozen=True)
class BuildResult:
    ok: bool
    # The (gpu module, target) pairs that went through LLVM's back end in this build.
    codegen_runs: int
    # By (kernel, target ID, gpu module).
    code_objects: dict[tuple[str, str, str], Path]
    diagnostics: tuple[Diagnostic, ...]
    # How many tasks were built, cached, up-to-date, failed and blocked.
    tasks: dict[str, int]
    remote_hits: int
    remote_uploads: int
    seconds: float
    # The files that `--until STEP` wrote.
    stopped_at: tuple[Path, ...] = ()


class Listener:
    """Hears of a build's progress. The default is silence."""

    def waiting(self, folder: str) -> None: ...
    def started(self, total: int) -> None: ...
    def failed(self, errors: Sequence[Diagnostic]) -> None: ...
    def finished(self, name: str, status: Status) -> None: ...
