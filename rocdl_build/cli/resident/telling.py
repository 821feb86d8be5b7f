"""What a watch prints besides a build's usual lines: the first error at once, and how registers moved."""

import sys
from collections.abc import Iterator, Sequence

import msgspec

from rocdl_build.artifacts.code_object import KernelInfo
from rocdl_build.build.result import Listener, Status
from rocdl_build.build.run import Build
from rocdl_build.cli.output import print_diagnostics
from rocdl_build.cli.progress import LogListener
from rocdl_build.digests import Digest
from rocdl_build.errors import Diagnostic, merge_across_targets

_FIGURES = ("vgprs", "agprs", "sgprs", "spills", "lds", "scratch", "occupancy")


class FirstError(Listener):
    def __init__(self, progress: LogListener) -> None:
        self._progress = progress
        self._shown: Diagnostic | None = None

    def waiting(self, folder: str) -> None:
        self._progress.waiting(folder)

    def started(self, total: int) -> None:
        self._progress.started(total)

    def finished(self, name: str, status: Status) -> None:
        self._progress.finished(name, status)

    def failed(self, errors: Sequence[Diagnostic]) -> None:
        if self._shown is None and (found := [item for item in errors if item.severity == "error"]):
            self._shown = merge_across_targets(found)[0]
            self._progress.stop()
            print_diagnostics([self._shown])

    def print_the_rest(self, diagnostics: Sequence[Diagnostic]) -> None:
        first = self._shown
        same = [item for item in diagnostics if first and _without_context(item) == _without_context(first)]
        if first and same:
            others = [
                name for name in (*same[0].variants, *same[0].targets) if name not in first.variants + first.targets
            ]
            if others:
                print(f"  note: the same for {', '.join(others)}", file=sys.stderr)
        print_diagnostics(item for item in diagnostics if item not in same)


def _without_context(item: Diagnostic) -> Diagnostic:
    return msgspec.structs.replace(item, targets=(), variants=(), stage="", notes=())


class Registers:
    def __init__(self) -> None:
        # By kernel, gpu module, function and target. A failed target keeps those of its last success.
        self._last: dict[tuple[str, str, str, str], tuple[Digest, KernelInfo]] = {}

    def moves(self, build: Build) -> Iterator[str]:
        """Since the last call: a line for each function whose code changed, and each way in which it did."""
        built = [target for target in build.graph.targets if build.known.has(target.last)]
        now = {
            (target.kernel.name, module, info.name, target.id): (compiled.code_object, info)
            for target in built
            for module, compiled in target.back_end.compiled(build.known).items()
            for info in compiled.kernels
        }
        targets: dict[tuple[str, str, str], list[str]] = {}
        for key, (code, info) in now.items():
            if key in self._last and self._last[key][0] != code:
                kernel, _, function, target_id = key
                targets.setdefault((kernel, function, _move(self._last[key][1], info)), []).append(target_id)
        failed = {(each.kernel.name, each.id) for each in build.graph.targets if not build.known.has(each.last)}
        self._last = {key: each for key, each in self._last.items() if (key[0], key[3]) in failed} | now
        for (kernel, function, move), names in targets.items():
            yield f"{kernel} @{function}: {move} [{', '.join(dict.fromkeys(names))}]"


def _move(old: KernelInfo, new: KernelInfo) -> str:
    moved = [name for name in _FIGURES if getattr(old, name) != getattr(new, name)]
    return ", ".join(f"{name} {getattr(old, name)} → {getattr(new, name)}" for name in moved) or "the same registers"
